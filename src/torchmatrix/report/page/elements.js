// Builds elements. A string only ever becomes a text node, so users' text cannot be markup.

import { looks } from "./data.js";

export const byId = (id) => document.getElementById(id);
export const present = (children) => children.flat(Infinity).filter(Boolean);

export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  if (classes.length) made.className = classes.join(" ");
  for (const child of present(children)) made.append(child);
  return made;
}

export function withAttributes(made, attributes) {
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

export const fill = (parent, ...children) => parent.replaceChildren(...present(children));
export const button = (selector, label, onclick) => Object.assign(element(selector, label), { onclick });
export const anchor = (href, ...label) => withAttributes(element("a", label), { href });
export const tag = (label) => [" ", element("span.tag", label)];
export const code = (content) => element("code", content);
export const quiet = (...content) => element("p.quiet", content);
export const bullets = (items) =>
  element(
    "ul",
    items.map((item) => element("li", item)),
  );
export const terms = (pairs) =>
  element(
    "dl",
    pairs.map(([term, said]) => [element("dt", term), element("dd", said)]),
  );
export const scrollingText = (content) => withAttributes(element("pre", content), { tabindex: 0 });
export const counted = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
export const joined = (items, between = ", ") => items.map((item, index) => [index > 0 && between, item]);
export const asOneList = (phrases) => new Intl.ListFormat("en-GB").format(phrases);
export const symbol = (sign) => withAttributes(element("span", sign), { "aria-hidden": true });
export const pill = ({ symbol: sign, tone }, words) => element(`span.verdict.${tone}`, symbol(sign), " ", words);
export const badge = (verdict) => pill(looks[verdict], verdict);
export const heading = (title, ...lead) => [
  withAttributes(element("h1", title), { tabindex: -1 }),
  lead.length && element("p.lead", lead),
];
export const region = (selector, title, ...content) =>
  withAttributes(element(selector, element("h2", title), content), { "aria-label": title });

// Records mark code with backticks.
export const prose = (said) => said.split(/`([^`]+)`/).map((part, index) => (index % 2 ? code(part) : part));

export function outsideLink(address) {
  return /^https?:\/\//.test(address) ? withAttributes(anchor(address, address), { rel: "noreferrer" }) : address;
}

// Its content is built when it is first opened.
export function collapsible(selector, summary, content, isOpen) {
  const details = element(selector, element("summary", summary), isOpen && content());
  details.open = Boolean(isOpen);
  if (!isOpen) details.addEventListener("toggle", () => details.append(...present([content()])), { once: true });
  return details;
}

// Filled when `promise` has unpacked something.
export function unpacked(promise, draw) {
  const place = element("div");
  promise.then(
    (found) => fill(place, draw(found)),
    () => fill(place, element("p.notice", "This browser cannot unpack it.")),
  );
  return place;
}

export function copyable(content, label) {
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
