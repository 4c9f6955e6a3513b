// The URL's fragment holds all that is shown: `#view?filter=…`, and then what the dialog shows.

import { anchor, prose } from "./elements.js";

export const DIALOG_KEYS = ["cell", "on", "stack", "pair", "square"];

export function currentRoute() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { view, values: Object.fromEntries(new URLSearchParams(query)) };
}

export const asked = (key) => new URLSearchParams(currentRoute().values).get(key) ?? "";

export function urlOf(view, values = {}) {
  const query = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value)));
  return `#${view}${query && "?"}${query}`;
}

// This view as it stands, with the dialog closed or showing what is given.
export function urlHere(shown = {}) {
  const { view, values } = currentRoute();
  return urlOf(view, { ...values, ...Object.fromEntries(DIALOG_KEYS.map((key) => [key, ""])), ...shown });
}

// The URL that the view was last drawn for.
export const drawn = { url: null };

// For a view that redraws itself. Typing does not fill the browser's history.
export function remember(changes) {
  const { view, values } = currentRoute();
  history.replaceState(history.state, "", urlOf(view, { ...values, ...changes }));
  drawn.url = urlHere();
}

// A link to the dialog may have been made before the view's filters last changed.
addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='#']");
  const shown = [...new URLSearchParams(link?.hash.split("?")[1])].filter(([key]) => DIALOG_KEYS.includes(key));
  if (shown.length) link.setAttribute("href", urlHere(Object.fromEntries(shown)));
});

export const cellUrl = (row, column) => urlHere({ cell: row.id, on: column.key });
export const cellLink = (row, column, label) => anchor(cellUrl(row, column), label);
export const stackLink = (column, label = column.name) => anchor(urlHere({ stack: column.key }), label);
export const failureLink = (failure, label = prose(failure.title)) =>
  anchor(urlOf("failure", { id: failure.id }), label);
