// A stack's standing, and its pins to copy.

import { cellAt, data, distinct, heldBy, isConda, rows, rowsById, text } from "./data.js";
import { anchor, asOneList, copyable, counted, joined, pill, present, prose, tag } from "./elements.js";
import { cellLink, urlOf } from "./route.js";
import { minorOf } from "./versions.js";

export const HEALTH_LOOKS = {
  healthy: {
    symbol: "✓",
    tone: "good",
    meaning:
      "Its basic checks passed, nothing was blocked, and every failure is a known one that affects only code which uses a changed feature. “On CPU” means that no GPU case ran.",
  },
  broken: {
    symbol: "✗",
    tone: "bad",
    meaning: "It does not install, a package does not work in it, or a case failed that should not have.",
  },
  "broken for a package": {
    symbol: "△",
    tone: "unsure",
    meaning: "Only the packages that are named do not work in it. torch itself does.",
  },
  unknown: { symbol: "?", tone: "unsure", meaning: "Too little was measured to tell." },
};
export const MOST_REASONS = 3;

export function healthInWords({ standing, ranOnGpu, brokenFor }) {
  if (brokenFor.length) return `broken for ${asOneList(brokenFor)}`;
  return standing === "healthy" && !ranOnGpu ? "healthy on CPU" : standing;
}
export const healthBadge = (column) => [
  pill(HEALTH_LOOKS[column.brokenFor.length ? "broken for a package" : column.standing], healthInWords(column)),
  column.standIn && tag("stand-in"),
  column.noDeps.length > 0 && tag("no-deps"),
];
const countOn = (column, isCounted) =>
  rows.filter((row) => cellAt(row, column) && isCounted(cellAt(row, column), row)).length;
export const failuresOn = (column) =>
  distinct(
    rows.filter((row) => row.failure && cellAt(row, column)?.verdict === "known failure").map((row) => row.failure),
  );

export function reasons(column, most = MOST_REASONS) {
  if (column.problem) return `${column.problem.verdict}: ${column.problem.message}`;
  const links = column.because.slice(0, most).map((number) => {
    const row = rowsById.get(text(number));
    const isKnown = row?.failure && cellAt(row, column)?.verdict === "known failure";
    return row && cellAt(row, column)
      ? cellLink(row, column, isKnown ? prose(row.failure.title) : row.id)
      : text(number);
  });
  return [joined(links, "; "), column.because.length > most && `; and ${column.because.length - most} more`];
}

// The packages that installing these brings, or that any environment has.
export const broughtBy = (names) =>
  distinct([
    ...names,
    "torch",
    "numpy",
    "setuptools",
    "pillow",
    "protobuf",
    ...names.flatMap((name) => data.brings[name] ?? []),
  ]);

// A requirements file, or for a stack from conda-forge the command, since pip has neither those builds nor those pairs.
export function pinsInWords(column, names = text(column.pinned).split(" ")) {
  const [held, python] = [heldBy(column), minorOf(column.python ?? "")];
  const wanted = names.filter((name) => name in held && !["python", "cuda"].includes(name));
  const specs = wanted.filter((name) => name in column.conda).map((name) => text(column.conda[name]));
  const pins = wanted.filter((name) => !(name in column.conda)).map((name) => `${name}==${held[name]}`);
  const build = column.cuda && (column.cuda === "cpu" ? ", CPU build" : `, CUDA ${column.cuda}`);
  if (!isConda(column)) return [`# Python ${python}${build ?? ""}`, ...pins].join("\n");
  const create = `conda create -n torch --override-channels -c conda-forge python=${python} ${specs.join(" ")}`;
  return present([create, pins.length && `conda run -n torch pip install ${pins.join(" ")}`]).join("\n");
}

export function pinsToCopy(column, names) {
  const said = pinsInWords(column, names);
  return copyable(said, isConda(column) ? "Copy" : `Copy ${counted(said.split("\n").length - 1, "pin")}`);
}

// What a healthy stack does not promise.
export function caveats(column) {
  const known = failuresOn(column).length;
  const notRun = countOn(column, (cell) => cell.verdict === "not run");
  const needGpu = countOn(column, (cell, row) => cell.verdict === "not run" && row.gpus);
  const reported = countOn(column, (cell, row) => cell.verdict === "not run" && row.gpus && cell.expectedToFail);
  const accepted = countOn(column, (cell) => cell.accepted);
  const inTable = (show, label) => anchor(urlOf("table", { only: column.key, show }), label);
  return [
    known > 0 && [
      inTable("failing", counted(known, "known failure")),
      " can still affect code that uses a changed feature. ",
    ],
    accepted > 0 && `${counted(accepted, "cell")} accepted by the matrix. `,
    notRun > 0 && [
      inTable("not run", `${counted(notRun, "case")} not run`),
      needGpu > 0 && `, ${needGpu} of which need a GPU`,
      ". ",
    ],
    reported > 0 && `On a GPU, ${reported} of those ${reported === 1 ? "is" : "are"} reported to fail.`,
  ];
}
