// Search boxes, drop-down lists and pagers, whose state the URL keeps.

import { button, element, fill, present, withAttributes } from "./elements.js";
import { asked, remember } from "./route.js";

export const ITEMS_TO_A_PAGE = 100;
const TYPING_PAUSE = 150;

export function searchBox(label, key, placeholder, redraw) {
  const input = withAttributes(element("input"), { type: "search", placeholder, value: asked(key) });
  return element(
    "label.field",
    element("span", label),
    afterTyping(input, () => {
      remember({ [key]: input.value });
      redraw();
    }),
  );
}

export function choice(label, key, options, redraw) {
  const select = element(
    "select",
    options.map(([value, words]) => withAttributes(element("option", words), { value })),
  );
  if (options.some(([value]) => value === asked(key))) select.value = asked(key);
  else remember({ [key]: "" });
  select.onchange = () => {
    remember({ [key]: select.value });
    redraw();
  };
  return element("label.field", element("span", label), withAttributes(select, { "aria-label": label }));
}

export function afterTyping(input, action) {
  let timer = null;
  const act = () => {
    clearTimeout(timer);
    timer = null;
    if (input.isConnected) action();
  };
  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(act, TYPING_PAUSE);
  };
  input.onblur = () => timer && act(); // A link may be followed before the pause is over.
  return input;
}

// Every word must be found. A comma starts an alternative.
// Hyphens and underscores do not count, and the version 2.1 is not the start of 2.10.
export function matcher(query, textsOf) {
  const plain = (said) =>
    said
      .toLowerCase()
      .replace(/[-_]/g, "")
      .replace(/\s*=+\s*/g, "=");
  const patternOf = (word) => {
    const isAVersion = /[=.]\d+$/.test(word);
    const escaped = word.replace(/[^\w=]/g, (sign) => `\\${sign}`);
    return new RegExp(`${isAVersion && /^\d/.test(word) ? "(?<![\\d.])" : ""}${escaped}${isAVersion ? "(?!\\d)" : ""}`);
  };
  const wanted = plain(query)
    .split(",")
    .map((part) => part.match(/\S+/g)?.map(patternOf))
    .filter(Boolean);
  return (item) => {
    const searched = wanted.length && plain(present(textsOf(item)).join(" "));
    return !wanted.length || wanted.some((words) => words.every((word) => word.test(searched)));
  };
}

// Shows `size` items at a time, and always says how many there are: nothing is hidden silently.
export class Pager {
  // With `key`, the URL keeps its place.
  constructor(noun, size, onTurn, key) {
    Object.assign(this, { noun, size, key, first: Math.max(0, parseInt(key && asked(key), 10) || 0) });
    const turner = (label, step) =>
      button("button.plain", `${label} ${noun}`, () => {
        this.turnTo(Math.max(0, this.first + step));
        onTurn();
        // A button that has become disabled cannot keep the focus.
        if ((step > 0 ? this.next : this.previous).disabled) (step > 0 ? this.previous : this.next).focus();
      });
    this.previous = turner("Previous", -size);
    this.next = turner("Next", size);
    this.status = withAttributes(element("span.quiet"), { role: "status" });
    this.place = element("p.pager", this.status, this.previous, this.next);
  }

  turnTo(first) {
    this.first = first;
    if (this.key) remember({ [this.key]: first || "" });
  }

  page(matching, total) {
    if (this.first >= matching.length) this.first = 0;
    const shown = matching.slice(this.first, this.first + this.size);
    const isPaged = shown.length < matching.length;
    const range = isPaged
      ? `Showing ${this.noun} ${this.first + 1} to ${this.first + shown.length} of ${matching.length}.`
      : "";
    const hidden = total - matching.length;
    const nothing = hidden > 0 && !matching.length;
    this.status.className = nothing ? "notice" : "quiet";
    this.status.textContent = hidden
      ? `${nothing ? "Nothing matches." : range} The filter hides ${hidden} of ${total} ${this.noun}.`
      : range;
    this.previous.hidden = this.next.hidden = !isPaged;
    this.previous.disabled = this.first === 0;
    this.next.disabled = this.first + this.size >= matching.length;
    this.place.classList.toggle("empty", !isPaged && !hidden);
    return shown;
  }
}

export function pagedList(noun, items, drawItem, selector = "ul") {
  const list = element(selector);
  const draw = () =>
    fill(
      list,
      pager.page(items, items.length).map((item) => element("li", drawItem(item))),
    );
  const pager = new Pager(noun, ITEMS_TO_A_PAGE, draw);
  draw();
  return [list, pager.place];
}
