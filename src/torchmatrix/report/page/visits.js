// Views that were left are kept as they were, with their text, open groups and scrolling, for Back and for the tabs.

import { byId, fill } from "./elements.js";
import { asked, DIALOG_KEYS, drawn, urlHere } from "./route.js";

const MOST_KEPT = 20;
const keptViews = new Map();
const lastUrls = new Map();
let visit = { scrolled: new Map() };
let dialogSteps = 0;

history.scrollRestoration = "manual";
addEventListener(
  "scroll",
  ({ target }) => {
    const box = target === document ? document.scrollingElement : target;
    if (drawn.url === urlHere()) visit.scrolled.set(box, [box.scrollLeft, box.scrollTop]);
    if (target === document) keepHeadersInSight();
  },
  { capture: true, passive: true },
);

// A table scrolls in a box of its own, so its header would leave the window with the box.
function keepHeadersInSight() {
  const boxes = [...byId("view").querySelectorAll(".scroll")].filter(
    (box) => box.checkVisibility?.({ contentVisibilityAuto: true }) ?? true,
  );
  const tops = boxes.map((box) => box.getBoundingClientRect().top);
  for (const [index, box] of boxes.entries()) box.style.setProperty("--hidden", `${Math.max(0, -tops[index] - 1)}px`);
}

const viewIn = (url) => url.slice(1).split("?")[0];
export const lastUrlOf = (view) => (view === viewIn(drawn.url) ? drawn.url : (lastUrls.get(view) ?? `#${view}`));

// Marks a new step of the history with how many steps back its dialog was closed. False for a step that is returned to.
export function isANewStep() {
  const isNew = !history.state;
  const opensADialog = drawn.url === urlHere() && DIALOG_KEYS.some(asked);
  if (isNew) history.replaceState({ dialogs: opensADialog ? dialogSteps + 1 : 0 }, "");
  dialogSteps = history.state.dialogs;
  return isNew;
}

// Returns the function that scrolls it to where it was.
export function replaceView(draw, isFromTheTop) {
  if (drawn.url !== null) {
    lastUrls.set(viewIn(drawn.url), drawn.url);
    keptViews.set(drawn.url, { ...visit, nodes: [...byId("view").childNodes] });
  }
  visit = keptViews.get(urlHere()) ?? { scrolled: new Map() };
  keptViews.delete(urlHere());
  if (keptViews.size > MOST_KEPT) keptViews.delete(keptViews.keys().next().value);
  fill(byId("view"), visit.nodes ?? draw());
  drawn.url = urlHere();
  if (isFromTheTop || !visit.scrolled.has(document.scrollingElement))
    visit.scrolled.set(document.scrollingElement, [0, 0]);
  return () => {
    for (const [box, place] of visit.scrolled) box.scrollTo(...place);
    keepHeadersInSight();
  };
}
