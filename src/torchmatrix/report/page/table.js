// The views that are tables of verdicts: every case, and writers against readers.

import { choice, matcher, Pager, pagedList, searchBox } from "./controls.js";
import { cases, cellAt, columns, data, looks, rows, runs } from "./data.js";
import {
  anchor,
  badge,
  collapsible,
  counted,
  element,
  heading,
  joined,
  pill,
  quiet,
  region,
  terms,
} from "./elements.js";
import { Grid, MARKS, MOST_WIDE_COLUMNS } from "./grid.js";
import { asked, cellLink, remember, urlHere } from "./route.js";

const COLUMNS_TO_A_PAGE = 80;
const ROW_FILTERS = {
  failing: ["a failure", (cell) => looks[cell.verdict].tone === "bad"],
  marked: [
    "a surprise, lost coverage or hosts that disagree",
    (cell) => cell.surprise || cell.lost || cell.others.length,
  ],
  blocked: ["a blocked cell", (cell) => cell.verdict === "blocked"],
  "not run": ["a cell that was not run", (cell) => cell.verdict === "not run"],
};

// What should work everywhere is the general answer, so it comes before the known failures.
export const readingCases = [...cases.values()]
  .filter((each) => each.writer)
  .sort((one, other) => Boolean(one.failure) - Boolean(other.failure));
const writerGrids = () => readingCases.map((each) => new Grid(each.rows, each.id));

export function tableView() {
  return [
    heading(
      "Every case on every stack",
      `${data.totals || "No results"}. Open a cell for its traceback, its workarounds and the command that repeats it.`,
    ),
    wholeTable(),
  ];
}

export function wholeTable() {
  const others = rows.filter((row) => !row.writer);
  const main = others.length || !readingCases.length ? [new Grid(others)] : [];
  return [filteredGrids([...main, ...writerGrids()]), breakageSection(), droppedSection()];
}

export function writersView() {
  return [
    heading(
      "Checkpoints across stacks",
      "Can one version load what another saved? One stack writes a file, and every stack reads it.",
    ),
    filteredGrids(writerGrids()),
  ];
}

// A merged run has its stacks by name, and a project's answer has them from the oldest release on.
const placeInAnswer = (column) => data.project?.stacks.findIndex(({ name }) => name === column.name) ?? 0;
const orderedColumns = [...columns].sort((one, other) => placeInAnswer(one) - placeInAnswer(other));

function filteredGrids(grids) {
  const stackTexts = (column) => [column.name, column.standing, column.versions.map((line) => line.replace(" ", "="))];
  const key = element("p.key", tableKey());
  const nothing = element("p.notice", "Nothing matches.");
  const draw = () => {
    const isChosen = (column) => !asked("only") || column.key === asked("only");
    const matching = orderedColumns.filter(isChosen).filter(matcher(asked("stacks"), stackTexts));
    const shown = pager.page(matching, columns.length);
    const isFound = matcher(asked("cases"), (row) => [row.id, row.title, row.failure?.title, row.failure?.kind]);
    const [, isWanted] = ROW_FILTERS[asked("show")] ?? [];
    const hasWanted = (row) =>
      !isWanted || matching.some((column) => cellAt(row, column) && isWanted(cellAt(row, column)));
    key.hidden = shown.length <= MOST_WIDE_COLUMNS;
    for (const grid of grids) grid.draw(shown, (row) => isFound(row) && hasWanted(row));
    nothing.hidden = grids.some((grid) => !grid.section.hidden);
  };
  const pager = new Pager("stacks", COLUMNS_TO_A_PAGE, draw, "column");
  const restart = () => {
    for (const each of [pager, ...grids.map((grid) => grid.pager)]) each.turnTo(0);
    draw();
  };
  const controls = element(
    "div.controls",
    choice(
      "Rows",
      "show",
      [["", "all"], ...Object.entries(ROW_FILTERS).map(([value, [words]]) => [value, `with ${words}`])],
      restart,
    ),
    searchBox("Filter cases", "cases", "ddp, checkpoint", restart),
    searchBox("Filter stacks", "stacks", "torch=2.1 today", () => {
      remember({ only: "" });
      restart();
    }),
    asked("only") && anchor(urlHere({ only: "" }), "Show every stack"),
  );
  draw();
  return [controls, pager.place, key, nothing, grids.map((grid) => grid.section)];
}

function tableKey() {
  const marks = Object.entries(MARKS).map(([remark, mark]) => element("span", element("b", mark), ` ${remark}`));
  const reported = pill({ ...looks["not run"], tone: "reported" }, "not run, reported to fail");
  return [Object.keys(looks).map(badge), reported, marks, element("span", "empty: not collected")];
}

function breakageSection() {
  return (
    data.breakage.length &&
    region(
      "section",
      data.breakage.some((group) => group[3])
        ? "Failures that no case expects"
        : "Failures that are not in the catalogue",
      quiet("Grouped by message. Numbers, addresses and paths are left out."),
      pagedList("messages", data.breakage, breakageItem, "ul.bare"),
    )
  );
}

function breakageItem([verdict, message, numbers, explanation]) {
  const places = numbers.map(([column, row]) => [rows[row], columns[column]]);
  const [byCase, byStack] = [0, 1].map((side) => [...new Map(places.map((place) => [place[side], place])).values()]);
  const links = (some, name) => joined(some.map((place) => cellLink(...place, name(...place))));
  const reach = ` ${counted(byCase.length, "case")} on ${counted(byStack.length, "stack")}: `;
  const content = () =>
    terms([
      ...(explanation
        ? [
            ["Explained", explanation[0]],
            ["Fix", explanation[1]],
          ]
        : []),
      ["Cases", links(byCase, (row) => row.id)],
      ["Stacks", links(byStack, (_, column) => column.name)],
    ]);
  return collapsible(
    "details",
    [badge(verdict), reach, element("span.message", message)],
    content,
    data.breakage.length <= 10 && byStack.length <= 30,
  );
}

function droppedSection() {
  const dropped = runs.flatMap((run) => run.dropped);
  return (
    dropped.length &&
    region(
      "section",
      "Combinations that cannot go together",
      pagedList("combinations", dropped, ({ name, reason }) => [element("b", name), `: ${reason}`]),
    )
  );
}
