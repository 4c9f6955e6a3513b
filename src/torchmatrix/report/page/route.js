// The URL's fragment holds all that is shown: `#view?filter=…`, and then what the dialog shows.
const DIALOG_KEYS = ["cell", "on", "stack", "pair"];

function currentRoute() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/s);
  return { view, values: Object.fromEntries(new URLSearchParams(query)) };
}

const asked = (key) => new URLSearchParams(currentRoute().values).get(key) ?? "";

function urlOf(view, values = {}) {
  const query = String(new URLSearchParams(Object.entries(values).filter(([, value]) => value)));
  return `#${view}${query && "?"}${query}`;
}

// This view as it stands, with the dialog closed or showing what is given.
function urlHere(shown = {}) {
  const { view, values } = currentRoute();
  return urlOf(view, { ...values, ...Object.fromEntries(DIALOG_KEYS.map((key) => [key, ""])), ...shown });
}

let drawnUrl = null;

// For a view that redraws itself. Typing does not fill the browser's history.
function remember(changes) {
  const { view, values } = currentRoute();
  history.replaceState(null, "", urlOf(view, { ...values, ...changes }));
  drawnUrl = urlHere();
}

// A link to the dialog may have been made before the view's filters last changed.
addEventListener("click", ({ target }) => {
  const link = target.closest("a[href^='#']");
  const shown = [...new URLSearchParams(link?.hash.split("?")[1])].filter(([key]) => DIALOG_KEYS.includes(key));
  if (shown.length) link.setAttribute("href", urlHere(Object.fromEntries(shown)));
});

const cellUrl = (row, column) => urlHere({ cell: row.id, on: column.key });
const cellLink = (row, column, label) => anchor(cellUrl(row, column), label);
const stackLink = (column, label = column.name) => anchor(urlHere({ stack: column.key }), label);
const failureLink = (failure, label = prose(failure.title)) => anchor(urlOf("failure", { id: failure.id }), label);

// Controls whose value the URL keeps.
function searchBox(label, key, placeholder, redraw) {
  const input = withAttributes(element("input"), { type: "search", placeholder, value: asked(key) });
  return element("label.field", element("span", label), afterTyping(input, () => (remember({ [key]: input.value }), redraw())));
}

function choice(label, key, options, redraw) {
  const select = element("select", options.map(([value, words]) => withAttributes(element("option", words), { value })));
  if (options.some(([value]) => value === asked(key))) select.value = asked(key);
  else remember({ [key]: "" });
  select.onchange = () => (remember({ [key]: select.value }), redraw());
  return element("label.field", element("span", label), withAttributes(select, { "aria-label": label }));
}
