// One table of verdicts.

import { Pager } from "./controls.js";
import { cellAt, columns, groupBy, looks, runs } from "./data.js";
import { badge, code, counted, element, fill, pill, present, prose, tag, withAttributes } from "./elements.js";
import { isAControl } from "./judging.js";
import { cellUrl, failureLink, stackLink } from "./route.js";

export const MOST_WIDE_COLUMNS = 8;
const ROWS_TO_A_PAGE = 300;
const CELLS_DRAWN_AT_ONCE = 3000;
export const MARKS = { surprise: "!", lost: "L", accepted: "a", disputed: "≠" };

export const header = (scope, ...content) => withAttributes(element("th", content), { scope });

// The table is one stop for Tab, and the arrow keys move within it. Call what it returns after each drawing.
export function withArrowKeys(table) {
  let stop;
  const makeStop = (target) => {
    if (stop) stop.tabIndex = -1;
    stop = target;
    if (target) target.tabIndex = 0;
  };
  table.addEventListener("focusin", (event) => makeStop(event.target));
  table.onkeydown = (event) => {
    const step = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] }[event.key];
    const from = event.target.closest("td, th");
    if (!step || !from || event.altKey || event.metaKey) return;
    event.preventDefault();
    const [down, right] = step;
    const isInside = (y, x) => table.rows[y] && x >= 0 && x < table.rows[0].cells.length;
    for (
      let y = from.parentElement.rowIndex + down, x = from.cellIndex + right;
      isInside(y, x);
      y += down, x += right
    ) {
      const target = table.rows[y].cells[x]?.querySelector("button, a");
      if (target) return target.focus();
    }
  };
  return (first) => makeStop(first ?? table.querySelector("td button") ?? table.querySelector("a"));
}

export class Grid {
  // `caseId` is given for a case that reads, whose rows are its writers.
  constructor(allRows, caseId) {
    Object.assign(this, { allRows, caseId });
    const label = caseId ? `Writers and readers of ${caseId}` : "Stacks against cases";
    this.pager = new Pager(caseId ? "writers" : "cases", ROWS_TO_A_PAGE, () => this.draw(), !caseId && "row");
    this.table = withAttributes(element("table.verdicts"), { "aria-label": label });
    this.table.onclick = (event) => this.open(event.target.closest("td"));
    this.table.onmouseover = (event) => this.describe(event.target.closest("td"));
    this.resetTabStop = withArrowKeys(this.table);
    const { title, failure, workaround } = allRows[0] ?? {};
    this.section = element(
      "section",
      caseId && [
        element("h2", title ? prose(title) : caseId, workaround && tag("workaround")),
        element("p", tally(allRows), " ", failure && failureLink(failure), " ", element("span.quiet", code(caseId))),
      ],
      this.pager.place,
      element("div.scroll", this.table),
    );
  }

  draw(shownColumns = this.columns, matches = this.matches) {
    Object.assign(this, { columns: shownColumns, matches, rowOf: new Map() });
    const matching = this.allRows.filter(matches);
    const isNarrow = shownColumns.length > MOST_WIDE_COLUMNS;
    const corner = header("col", this.caseId ? "written by ↓, read by →" : "case");
    this.table.className = `verdicts ${isNarrow ? "narrow" : "wide"}${this.caseId ? " writers" : ""}`;
    this.table.style.setProperty("--columns", shownColumns.length);
    fill(
      this.table,
      element(
        "thead",
        element(
          "tr",
          corner,
          shownColumns.map((column) => stackHeader(column, isNarrow)),
        ),
      ),
    );
    this.drawRows(this.pager.page(matching, this.allRows.length), 0, isNarrow);
    this.section.hidden = Boolean(this.caseId) && !matching.length;
    this.table.parentElement.hidden = !matching.length || !shownColumns.length;
    this.resetTabStop();
  }

  // The first screenful is shown, and can be used, while the rest is drawn.
  drawRows(shownRows, first, isNarrow) {
    clearTimeout(this.nextBatch);
    const end = Math.min(shownRows.length, first + Math.ceil(CELLS_DRAWN_AT_ONCE / this.columns.length));
    for (let index = first; index < end; index++) {
      const row = shownRows[index];
      const above = shownRows[index - 1];
      const startsGroup = !above || row.failure !== above.failure || row.own !== above.own;
      if (startsGroup) this.table.append(element("tbody", !this.caseId && this.groupLine(row)));
      this.table.lastChild.append(this.line(row, isNarrow));
    }
    if (end < shownRows.length) this.nextBatch = setTimeout(() => this.drawRows(shownRows, end, isNarrow), 50);
  }

  groupLine({ failure, own }) {
    const plain = own ? "The project's tests" : "Expected to pass everywhere";
    const title = failure ? withAttributes(failureLink(failure), { tabindex: -1 }) : plain;
    return element(
      "tr.group",
      withAttributes(header("rowgroup", element("span", title)), { colspan: this.columns.length + 1 }),
    );
  }

  line(row, isNarrow) {
    const name = this.caseId
      ? header("row", row.writer)
      : header(
          "row",
          code(row.id),
          row.workaround && tag("workaround"),
          isAControl(row) && tag("control"),
          !isNarrow && row.title && element("small", row.title),
        );
    name.title = row.title;
    const line = element("tr", name);
    for (const column of this.columns) line.append(drawnCell(cellAt(row, column), column, isNarrow));
    this.rowOf.set(line, row);
    return line;
  }

  placeOf(td) {
    const place = td && [this.rowOf.get(td.parentElement), this.columns[td.cellIndex - 1]];
    return place && cellAt(...place) ? place : null;
  }

  open(td) {
    const place = this.placeOf(td);
    if (!place) return;
    td.firstChild.focus();
    location.hash = cellUrl(...place);
  }

  describe(td) {
    const [row, column] = this.placeOf(td) ?? [];
    if (row) td.title = `${row.id} on ${column.name}: ${cellAt(row, column).verdict}`;
  }
}

// Of a case that reads, how many pairs of a writer and a reader had each verdict.
function tally(writers) {
  const cells = present(writers.map((row) => columns.map((column) => cellAt(row, column))));
  return [...groupBy(cells, (cell) => cell.verdict)]
    .sort((one, other) => other[1].length - one[1].length)
    .map(([verdict, own]) => [pill(looks[verdict], `${verdict}: ${counted(own.length, "pair")}`), " "]);
}

function stackHeader(column, isNarrow) {
  const name = withAttributes(stackLink(column), { tabindex: -1 });
  const lines = [...column.versions, ...(runs.length > 1 ? [column.run.started] : [])];
  const tags = [column.standIn && "stand-in", column.noDeps.length > 0 && "no-deps", column.required && "required"];
  const label = element("div", name, ...tags.map((each) => each && tag(each)));
  const made = header("col", label, !isNarrow && lines.map((line) => element("small", line)));
  made.title = [column.name, ...lines].join("\n");
  return made;
}

// Thousands of cells have a few looks between them, and copying one is quicker than building it.
const models = new Map();

function drawnCell(cell, column, isNarrow) {
  const isStandIn = Boolean(column.standIn) && cell?.verdict !== "not run";
  const isReported = cell?.verdict === "not run" && cell.expectedToFail;
  const key = `${cell?.verdict} ${cell?.remark} ${isStandIn} ${isReported} ${isNarrow}`;
  if (!models.has(key)) models.set(key, cell ? modelCell(cell, isStandIn, isReported, isNarrow) : emptyCell(isNarrow));
  return models.get(key).cloneNode(true);
}

function modelCell({ verdict, remark }, isStandIn, isReported, isNarrow) {
  const { symbol: sign, tone } = looks[verdict];
  const notes = present([isReported && "reported to fail", isStandIn && "stand-in"]);
  const opener = isNarrow
    ? element("button", sign, remark && element("sup", MARKS[remark]))
    : element(
        "button",
        badge(verdict),
        remark && tag(remark),
        notes.map((note) => element("small", note)),
      );
  withAttributes(opener, { tabindex: -1, "aria-label": present([verdict, remark, notes]).join(", ") });
  return element(`td.${isReported ? "reported" : tone}${remark ? `.${remark}` : ""}`, opener);
}

function emptyCell(isNarrow) {
  return withAttributes(element("td", !isNarrow && element("small", "not collected")), { title: "not collected" });
}
