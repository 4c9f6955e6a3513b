// Builds elements. A string only ever becomes a text node, so users' text cannot be markup.
const ITEMS_TO_A_PAGE = 100;
const TYPING_PAUSE = 150;

const byId = (id) => document.getElementById(id);
const present = (children) => children.flat(Infinity).filter(Boolean);

function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.className = classes.join(" ");
  for (const child of present(children)) made.append(child);
  return made;
}

function withAttributes(made, attributes) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

const fill = (parent, ...children) => parent.replaceChildren(...present(children));
const button = (selector, label, onclick) => Object.assign(element(selector, label), { onclick });
const anchor = (href, ...label) => withAttributes(element("a", label), { href });
const tag = (label) => [" ", element("span.tag", label)];
const code = (content) => element("code", content);
const quiet = (...content) => element("p.quiet", content);
const bullets = (items) => element("ul", items.map((item) => element("li", item)));
const terms = (pairs) => element("dl", pairs.map(([term, said]) => [element("dt", term), element("dd", said)]));
const scrollingText = (content) => withAttributes(element("pre", content), { tabindex: 0 });
const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
const joined = (items, between = ", ") => items.map((item, index) => [index > 0 && between, item]);
const asOneList = (phrases) => new Intl.ListFormat("en-GB").format(phrases);
const symbol = (sign) => withAttributes(element("span", sign), { "aria-hidden": true });
const pill = ({ symbol: sign, tone }, words) => element(`span.verdict.${tone}`, symbol(sign), " ", words);
const badge = (verdict) => pill(looks[verdict], verdict);
const heading = (title, ...lead) => [withAttributes(element("h1", title), { tabindex: -1 }), lead.length && element("p.lead", lead)];
const region = (selector, title, ...content) => withAttributes(element(selector, element("h2", title), content), { "aria-label": title });

// Records mark code with backticks.
const prose = (said) => said.split(/`([^`]+)`/).map((part, index) => (index % 2 ? code(part) : part));

function outsideLink(address) {
  return /^https?:\/\//.test(address) ? withAttributes(anchor(address, address), { rel: "noreferrer" }) : address;
}

// Its content is built when it is first opened.
function folded(selector, summary, content, isOpen) {
  const details = element(selector, element("summary", summary), isOpen && content());
  details.open = Boolean(isOpen);
  if (!isOpen) details.addEventListener("toggle", () => details.append(...present([content()])), { once: true });
  return details;
}

// Filled when `promise` has unpacked something.
function unpacked(promise, draw) {
  const place = element("div");
  promise.then((found) => fill(place, draw(found)), () => fill(place, element("p.notice", "This browser cannot unpack it.")));
  return place;
}

function copyable(content, label) {
  const block = scrollingText(content);
  const copy = button("button.plain", label, async () => {
    try {
      await navigator.clipboard.writeText(content);
      copy.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(block);
      copy.textContent = "Selected: copy it";
    }
  });
  return element("div.copyable", block, withAttributes(copy, { "aria-live": "polite" }));
}

function afterTyping(input, action) {
  let timer;
  input.oninput = () => {
    clearTimeout(timer);
    timer = setTimeout(() => input.isConnected && action(), TYPING_PAUSE);
  };
  return input;
}

// Every word must be found. A comma starts an alternative.
function matcher(query, textsOf) {
  const wanted = query.toLowerCase().split(",").map((part) => part.match(/\S+/g)).filter(Boolean);
  return (item) => {
    const searched = wanted.length && present(textsOf(item)).join(" ").toLowerCase();
    return !wanted.length || wanted.some((words) => words.every((word) => searched.includes(word)));
  };
}

// Shows `size` items at a time, and always says how many there are: nothing is hidden silently.
class Pager {
  // With `key`, the URL keeps its place.
  constructor(noun, size, onTurn, key) {
    Object.assign(this, { noun, size, key, first: Math.max(0, parseInt(key && asked(key)) || 0) });
    const turner = (label, step) => button("button.plain", `${label} ${noun}`, () => {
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
    const range = isPaged ? `Showing ${this.noun} ${this.first + 1} to ${this.first + shown.length} of ${matching.length}.` : "";
    const hidden = total - matching.length;
    this.status.textContent = hidden ? `${range} The filter hides ${hidden} of ${total} ${this.noun}.` : range;
    this.previous.hidden = this.next.hidden = !isPaged;
    this.previous.disabled = this.first === 0;
    this.next.disabled = this.first + this.size >= matching.length;
    this.place.classList.toggle("empty", !isPaged && !hidden);
    return shown;
  }
}

function pagedList(noun, items, drawItem, selector = "ul") {
  const list = element(selector);
  const draw = () => fill(list, pager.page(items, items.length).map((item) => element("li", drawItem(item))));
  const pager = new Pager(noun, ITEMS_TO_A_PAGE, draw);
  draw();
  return [list, pager.place];
}
