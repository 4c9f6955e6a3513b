// The one dialog, which shows the cell, stack or pair of versions that the URL names.

import { button, byId, element, fill } from "./elements.js";
import { urlHere } from "./route.js";

export const dialog = byId("dialog");
// A drag that selects text and ends outside the dialog is a click on it too.
let wasPressedOutside = false;
dialog.onpointerdown = (event) => {
  wasPressedOutside = event.target === dialog;
};
dialog.onclick = (event) => {
  if (wasPressedOutside && event.target === dialog) closeDialog();
};
dialog.oncancel = (event) => {
  event.preventDefault();
  closeDialog();
};

// It goes back over the steps that opened it, so that none is left for the Back button.
function closeDialog() {
  const forget = () => history.replaceState(history.state, "", urlHere());
  dialog.close();
  if (!history.state?.dialogs) return forget();
  addEventListener("popstate", forget, { once: true });
  history.go(-history.state.dialogs);
}

export function show(label, title, ...content) {
  const close = button("button.plain.close", "Close", closeDialog);
  fill(dialog, element("div.top", element("h2", title), close), element("div", content));
  dialog.setAttribute("aria-label", label);
  if (!dialog.open) dialog.showModal();
  dialog.scrollTop = 0;
  close.focus();
}
