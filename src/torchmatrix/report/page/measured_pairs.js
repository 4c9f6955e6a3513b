// The grid: transformers and the other packages against torch, and what one square holds.

import { commandFor } from "./alternatives.js";
import { conflictInWords, releasesOf } from "./builds.js";
import { cellsBySubject, gridCells, isCrossed, pinsInPhrase } from "./compatibility.js";
import { distinct, failures, groupBy, remembered } from "./data.js";
import { show } from "./dialog.js";
import {
  anchor,
  asOneList,
  code,
  copyable,
  element,
  heading,
  joined,
  pill,
  present,
  prose,
  quiet,
  region,
} from "./elements.js";
import { grade } from "./judging.js";
import { failureLink, urlHere, urlOf } from "./route.js";
import { squaresTable } from "./squares.js";
import { compareVersions, contains, minorOf, sortedVersions } from "./versions.js";

const CELL_LOOKS = {
  works: { symbol: "✓", tone: "good" },
  "works with an extra pin": { symbol: "+", tone: "good" },
  partly: { symbol: "△", tone: "unsure" },
  broken: { symbol: "✗", tone: "bad" },
  uninstallable: { symbol: "–", tone: "closed" },
  "not run": { symbol: "○", tone: "absent" },
  "not measured": { symbol: "·", tone: "blank" },
};

const BEST_FIRST = ["works", "partly", "not run", "broken", "uninstallable"];

// The releases that differ only in their patch. To xformers, 0.0.27 and 0.0.36 are not such.
const lineOf = ({ subject, pins }) => pins[subject].match(/^0\.0\.\d+/)?.[0] ?? minorOf(pins[subject]);
const stateOfCell = (cell) =>
  !cell ? "not measured" : cell.status === "works" && cell.extra_pins.length ? "works with an extra pin" : cell.status;
const minorsOf = (name, versions) => distinct(sortedVersions(name, versions).map(minorOf));
const allMinors = (name, since) =>
  minorsOf(name, [
    ...releasesOf(name).map((each) => each.version),
    ...present(gridCells.map((cell) => cell.pins[name])),
  ]).filter((minor) => contains(`>=${since}`, minor));
const newestFirst = (one, other) =>
  [one.subject, "torch", "transformers"]
    .map((name) => compareVersions(name, other.pins[name] ?? "", one.pins[name] ?? ""))
    .find(Boolean) ?? 0;
const cellsByTorch = remembered((subject) =>
  groupBy(cellsBySubject.get(subject) ?? [], (cell) => minorOf(cell.pins.torch)),
);

// A square is named by its package and by minor releases of torch and of transformers, either of which may be left out.
function cellsInSquare(subject, torch, transformers) {
  const own = torch ? (cellsByTorch(subject).get(torch) ?? []) : (cellsBySubject.get(subject) ?? []);
  if (transformers)
    return own.filter((cell) => minorOf(cell.pins.transformers ?? "") === transformers).sort(newestFirst);
  const plain = (own.every(isCrossed) ? own.slice(-1) : own.filter((cell) => !isCrossed(cell))).sort(newestFirst);
  // Of the newest release and the one that goes with this torch, the one that fares better comes first.
  const rank = ([newest]) => BEST_FIRST.indexOf(newest.status);
  return [...groupBy(plain, lineOf).values()].sort((one, other) => rank(one) - rank(other)).flat();
}

// It shows its first cell, with a star if the other patches do not all agree.
function squareOf(subject, torch, transformers, name) {
  const cells = cellsInSquare(subject, torch, transformers);
  const isMixed = cells.some((cell) => lineOf(cell) === lineOf(cells[0]) && cell.status !== cells[0].status);
  return {
    look: CELL_LOOKS[stateOfCell(cells[0])],
    label: `${name}: ${stateOfCell(cells[0])}${isMixed ? ", but not on every patch" : ""}`,
    mark: isMixed && "*",
    shown: { square: [subject, torch, transformers].join(" ").trimEnd() },
  };
}

const squaresKey = (without) => [
  Object.entries(CELL_LOOKS).map(([state, look]) => state !== without && pill(look, state)),
  element("span", "* other patches differ"),
];

export function transformersTable() {
  return squaresTable({
    label: "torch against transformers",
    corner: ["torch →", "transformers ↓"],
    across: allMinors("torch", "1.7"),
    down: allMinors("transformers", "4").toReversed(),
    key: squaresKey("not run"),
    squareAt: (row, torch) => squareOf("transformers", torch, row, `torch ${torch}, transformers ${row}`),
  });
}

export function packagesView() {
  const subjects = distinct([...cellsBySubject.keys(), "detectron2"]).filter(
    (name) => !["torch", "transformers"].includes(name),
  );
  const crossed = gridCells.filter(isCrossed);
  // A row of one release names it, since an older one may well work where it does not.
  const rowOf = (name) => {
    const shown = [...cellsByTorch(name).keys()].map((torch) => cellsInSquare(name, torch)[0]);
    const [version, other] = distinct(shown.map((cell) => cell.pins[name]));
    return version && !other ? `${name} ${version.replace(/\.post\d+$/, "")}` : name;
  };
  const named = new Map(subjects.sort().map((name) => [rowOf(name), name]));
  return [
    heading(
      "Packages against torch",
      "The newest release of each package, or the one that goes with that torch, on a CPU. Open a square for the cause and the pins to copy.",
    ),
    squaresTable({
      label: "packages against torch",
      corner: ["torch →"],
      across: allMinors("torch", "2"),
      down: [...named.keys()],
      key: squaresKey(),
      squareAt: (row, torch, name = named.get(row)) => squareOf(name, torch, "", `${name}, torch ${torch}`),
    }),
    crossed.length > 0 &&
      region(
        "section",
        "Against transformers",
        squaresTable({
          label: "packages against transformers",
          corner: ["transformers →"],
          across: minorsOf(
            "transformers",
            crossed.map((cell) => cell.pins.transformers),
          ),
          down: distinct(crossed.map((cell) => cell.subject)).sort(),
          squareAt: (name, minor) => squareOf(name, "", minor, `${name}, transformers ${minor}`),
        }),
      ),
  ];
}

const titleOfCause = ({ id, title }) => (failures.has(id) ? failureLink(failures.get(id)) : prose(title));

export function reasonInWords({ status, evidence, cell, cause, failure, conflict, said }) {
  const sign = evidence && [grade(evidence), " "];
  if (failure) return [sign, titleOfCause(failure)];
  if (!cell) return [sign, `${said ?? conflictInWords(conflict)}.`];
  const square = [cell.subject, minorOf(cell.pins.torch), minorOf(cell.pins.transformers ?? "")].join(" ").trimEnd();
  const where = [sign, anchor(urlHere({ square }), pinsInPhrase(cell.pins))];
  if (cause) return [where, ` failed ${cause.checks.join(", ")}: `, cause.id ? titleOfCause(cause) : code(cause.error)];
  if (status !== "works") return [where, " cannot be installed."];
  return [where, " passed every check on a CPU.", cell.reason && ` It was ${cell.reason}.`];
}

// The same, but with one line for all the packages that were not measured.
export function inFewLines(reasons) {
  const unmeasured = reasons.filter((each) => each.unmeasured);
  if (unmeasured.length < 2) return reasons.map(reasonInWords);
  const rest = reasons.filter((each) => !each.unmeasured).map(reasonInWords);
  return [`Not measured with this torch: ${unmeasured.map((each) => each.unmeasured).join(", ")}.`, ...rest];
}

function cellInFull(cell) {
  const { status, pins, python, date, reason, causes, extra_pins: extra } = cell;
  const isCondas = reason?.startsWith("measured with conda-forge");
  const beside = Object.entries(cell.beside).map((each) => each.join(" "));
  return [
    element("p", pill(CELL_LOOKS[stateOfCell(cell)], stateOfCell(cell)), " ", element("b", pinsInPhrase(pins))),
    reason && element(status === "uninstallable" ? "p.message" : "p", isCondas ? `It was ${reason}.` : reason),
    causes.map((cause) => [
      element("p", "Fails ", joined(cause.checks.map(code)), cause.id && [": ", titleOfCause(cause)]),
      element("p.message.quote", cause.error),
    ]),
    ["works", "partly"].includes(status) && [
      extra.length > 0 && element("p", "Today it needs ", joined(extra.map(code)), " as well."),
      cell.python_pins.length > 0 && element("p", "It needs ", joined(cell.python_pins.map(code)), "."),
      isCondas && element("p", "This command compiles it for pip's torch instead, which was not run."),
      copyable(commandFor(pins, extra), "Copy"),
    ],
    quiet(
      `${status === "not run" ? "Tried" : "Measured"} ${date.slice(0, 10)}`,
      python && ` on Python ${minorOf(python)} and a CPU`,
      beside.length > 0 && `, beside ${asOneList(beside)}`,
      cell.is_confirmed ? ", and confirmed in a fresh interpreter. " : ". ",
      anchor(urlOf("mine", pins), "Check it in My stack"),
    ),
  ];
}

export function showSquare(subject, torch = "", transformers = "") {
  const cells = cellsInSquare(subject, torch, transformers);
  const title = present([
    subject !== "transformers" && subject,
    torch && `torch ${torch}`,
    transformers && `transformers ${transformers}`,
  ]).join(" with ");
  // For a pair that fails, the nearest that works on the same torch.
  const row = subject === "transformers" && cells[0]?.status !== "works" ? allMinors(subject, "4") : [];
  const gap = (minor) => Math.abs(row.indexOf(minor) - row.indexOf(transformers));
  const [nearest] = row
    .map((minor) => [gap(minor), cellsInSquare(subject, torch, minor)[0]])
    .filter(([, cell]) => cell?.status === "works")
    .sort(([one], [other]) => one - other);
  show(
    title,
    title,
    cells.length
      ? element(
          "ul.items",
          cells.map((cell) => element("li", cellInFull(cell))),
        )
      : element("p.notice", "This was not measured. That is not a pass."),
    nearest && [element("h3", "The nearest transformers that works with this torch"), cellInFull(nearest[1])],
  );
}
