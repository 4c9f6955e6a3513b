// A table of small squares: releases of one package along the top, and rows down the side.

import { anchor, element, withAttributes } from "./elements.js";
import { header, withArrowKeys } from "./grid.js";
import { urlHere } from "./route.js";

// `squareAt` gives the `look`, the `label` and what its dialog is `shown` by.
export function squaresTable({ label, corner, across, down, squareAt, key }) {
  const square = (row, column) => {
    const { look, label: said, shown, mark } = squareAt(row, column);
    const link = anchor(urlHere(shown), look.symbol, mark && element("sup", mark));
    return element(`td.${look.tone}`, withAttributes(link, { tabindex: -1, title: said, "aria-label": said }));
  };
  const table = element(
    "table.pairs",
    element(
      "thead",
      element(
        "tr",
        header("col", corner[0], element("small", corner[1])),
        across.map((column) => header("col", column)),
      ),
    ),
    element(
      "tbody",
      down.map((row) =>
        element(
          "tr",
          header("row", row),
          across.map((column) => square(row, column)),
        ),
      ),
    ),
  );
  withArrowKeys(table)(table.querySelector("tbody td:last-child a"));
  const scroll = element("div.scroll.whole", withAttributes(table, { "aria-label": label }));
  requestAnimationFrame(() => (scroll.scrollLeft = scroll.scrollWidth)); // The newest are on the right.
  return [key && element("p.key", key), scroll];
}
