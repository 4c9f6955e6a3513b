// The first screen: what to pin, what changed, and what there is to act on.

import { pagedList } from "./controls.js";
import {
  cases,
  columnNamed,
  columns,
  data,
  distinct,
  failures,
  groupBy,
  heldBy,
  realColumns,
  rowsById,
  runs,
  text,
} from "./data.js";
import { anchor, collapsible, counted, element, heading, pill, present, quiet, region } from "./elements.js";
import { MOST_WIDE_COLUMNS } from "./grid.js";
import { changeCounts, changeGroups, changeItem } from "./history.js";
import { transformersTable } from "./measured_pairs.js";
import { PAIR, pairsTable, stacksByPair } from "./pairs.js";
import { caveats, healthBadge, pinsToCopy, reasons } from "./pins.js";
import { failuresMet, projectCards, projectHeading } from "./project.js";
import { cellLink, failureLink, stackLink } from "./route.js";
import { STEPS, stripsOf } from "./strips.js";
import { wholeTable } from "./table.js";
import { CORE, compareVersions, measuredVersions, minorOf } from "./versions.js";

export const MOST_NEWS = 4;

export function overview() {
  if (data.project)
    return [
      projectHeading(),
      projectCards(),
      failuresMet(),
      concernsNotice(),
      data.latest && changesCard(),
      region("section", "Every test on every stack", wholeTable()),
    ];
  const hasGrid = stacksByPair.size > MOST_WIDE_COLUMNS;
  const size = present([
    counted(cases.size, "case"),
    ` on ${counted(columns.length, "stack")}`,
    failures.size && `, for ${counted(failures.size, "known failure")}`,
  ]).join("");
  return [
    heading(
      "Which versions work together",
      `${size}. `,
      failures.size > 0 &&
        !data.isNarrowed && [
          data.grid && [anchor("#install", "Find what to install on your GPU"), ", "],
          anchor("#mine", data.grid ? "check your own stack" : "Check your own stack"),
          " or ",
          anchor("#error", "paste an error"),
          ".",
        ],
    ),
    concernsNotice(),
    element("div.cards", pinCard(), changesCard()),
    hasGrid
      ? region("section", "torch × transformers", data.grid ? transformersTable() : pairsTable())
      : region("section", "Verdicts", wholeTable()),
  ];
}

function concernsNotice() {
  const concerns = runs.flatMap((run) => run.concerns.map((concern) => [run, ...concern.map(text)]));
  const item = ([run, stack, caseId, said]) => {
    const [column, row] = [columnNamed(stack, run), rowsById.get(caseId)];
    const label = present([stack, caseId]).join(": ");
    return [label && [!column ? label : row ? cellLink(row, column, label) : stackLink(column, label), ": "], said];
  };
  return (
    concerns.length > 0 &&
    collapsible(
      "details.notice",
      element("b", `To act on: ${concerns.length}`),
      () => pagedList("items", concerns, item),
      concerns.length <= MOST_NEWS,
    )
  );
}

function pinCard() {
  const column = columns[data.toPin];
  if (!column)
    return region(
      "section.card",
      "What to pin",
      element("p", "No stack here was measured healthy, so there is none to recommend."),
      element("ul.bare", columns.slice(0, MOST_NEWS).map(healthItem)),
    );
  const held = heldBy(column);
  const shown = [...CORE, "python", "cuda"].filter((name) => name in held);
  const isNewer = (other) =>
    held.torch && heldBy(other).torch && compareVersions("torch", heldBy(other).torch, held.torch) > 0;
  const newer = realColumns
    .filter(isNewer)
    .sort((one, other) => compareVersions("torch", heldBy(other).torch, heldBy(one).torch))[0];
  return region(
    "section.card",
    "What to pin",
    element("p", healthBadge(column), " The newest healthy stack is ", stackLink(column), "."),
    element(
      "div.pinned",
      element(
        "dl",
        shown.map((name) =>
          element("div", element("dt", name), element("dd", name === "python" ? minorOf(held[name]) : held[name])),
        ),
      ),
      pinsToCopy(column),
    ),
    quiet(caveats(column)),
    newer &&
      element(
        "p",
        stackLink(newer, `torch ${heldBy(newer).torch}`),
        " is newer, and ",
        healthBadge(newer),
        newer.because.length || newer.problem ? [": ", reasons(newer, 1)] : ".",
      ),
  );
}

const healthItem = (column) => element("li", healthBadge(column), " ", stackLink(column), " ", reasons(column, 1));

function changesCard() {
  const entry = data.latest;
  const groups = entry ? changeGroups(entry) : [];
  const news = groups.length || data.project ? [] : newestBoundaries();
  const isCalm = runs.every((run) => !run.concerns.length);
  return region(
    "section.card",
    "What changed",
    entry
      ? element("p", `Since ${entry.before.started.slice(0, 10)}: `, changeCounts(entry))
      : quiet("There is no earlier run to compare with."),
    groups.length > 0 &&
      element(
        "ul.items",
        groups.slice(0, MOST_NEWS - 1).map((group) => element("li", changeItem(entry, group, 2))),
      ),
    news.length > 0 && [element("h3", "In the latest releases"), element("ul.news", news.map(newsItem))],
    element(
      "p.links",
      entry &&
        anchor("#history", `All changes (${counted(entry.moves.length + entry.moves_left_out, "package change")})`),
      isCalm && element("span.quiet", "No error, and every failure was expected or accepted."),
    ),
  );
}

// The boundaries that are fewest minor releases from the newest.
function newestBoundaries() {
  const turns = [...failures.values()].flatMap((failure) =>
    stripsOf(failure.plain)
      .filter((strip) => !strip.beside)
      .flatMap((strip) => strip.turns.slice(-1).map((turn) => ({ failure, ...turn }))),
  );
  const age = ({ name, after }) => {
    const minors = distinct(measuredVersions(name).map(minorOf));
    return minors.length - minors.indexOf(minorOf(after));
  };
  const latest = turns
    .filter((turn) => PAIR.includes(turn.name))
    .sort((one, other) => age(one) - age(other) || other.began - one.began);
  return [...groupBy(latest, (turn) => turn.failure).values()].map(([turn]) => turn).slice(0, MOST_NEWS + 1);
}

function newsItem({ failure, name, began, before, after, isExact }) {
  const when = isExact ? `in ${name} ${after}` : began ? `after ${name} ${before}` : `by ${name} ${after}`;
  return element(
    "li",
    pill(began ? STEPS.fails : STEPS.passes, `${began ? "broke" : "fixed"} ${when}`),
    failureLink(failure),
  );
}
