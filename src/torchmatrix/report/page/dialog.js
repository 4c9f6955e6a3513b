// The one dialog, which shows the cell, stack or pair of versions that the URL names.

import { button, byId, element, fill } from "./elements.js";
import { urlHere } from "./route.js";

export const dialog = byId("dialog");
dialog.addEventListener("click", (event) => event.target === dialog && closeDialog());
dialog.oncancel = (event) => {
  event.preventDefault();
  closeDialog();
};

function closeDialog() {
  history.replaceState(null, "", urlHere());
  dialog.close();
}

export function show(label, title, ...content) {
  const close = button("button.plain.close", "Close", closeDialog);
  fill(dialog, element("div", close, element("h2", title), content));
  dialog.setAttribute("aria-label", label);
  if (!dialog.open) dialog.showModal();
  close.focus();
}
