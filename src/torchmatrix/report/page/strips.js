// A case along the versions of one package.

import { cellAt, distinct, groupBy, isConda, remembered } from "./data.js";
import { element, pill, present, symbol, tag, withAttributes } from "./elements.js";
import { conditionsOf, failingForms, holds, measurementsOf, pinsThatMatter, STATES } from "./judging.js";
import { cellUrl } from "./route.js";
import {
  canonical,
  compareVersions,
  contains,
  describe,
  inWords,
  isSame,
  minorOf,
  numbersOf,
  sortedVersions,
  WRITER,
} from "./versions.js";

const MOST_LABELLED_SEGMENTS = 5;
export const STEPS = {
  passes: { symbol: "✓", tone: "good" },
  fails: { symbol: "✗", tone: "bad" },
  mixed: { symbol: "±", tone: "unsure" },
  "reported to fail": { symbol: "!", tone: "reported" },
  "no verdict": { symbol: "○", tone: "absent" },
};

// A failure's forms, with those that fail on the same versions as one. The plain form is first.
export const distinctForms = remembered((failure) => [
  ...groupBy(distinct([failure.plain, ...failingForms(failure)]), (form) => describe(conditionsOf(form))).values(),
]);

// Only stacks where this package decides are counted: those whose other pins are in one of the record's ranges.
// Where the range of the package depends on those pins, each range has a strip, and `beside` says for which.
export const stripsOf = remembered((aCase) => {
  const conditions = conditionsOf(aCase);
  const forms = distinctForms(aCase.failure).find((group) => group[0] === aCase) ?? [aCase];
  const names = conditions.length ? pinsThatMatter(aCase) : ["torch"];
  const byPackage = names.map((name) => {
    const open = ({ versions }) =>
      conditions.filter((condition) =>
        Object.entries(condition).every(([other, value]) => canonical(other) === name || holds(other, value, versions)),
      );
    const counts = (each) => name in each.versions && (!conditions.length || open(each).length);
    const bands = [
      ...groupBy(forms.flatMap(measurementsOf).filter(counts), (each) => rangesOf(name, open(each)).join(" ")).values(),
    ];
    return (bands.length ? bands : [[]]).map((band) => {
      const ranges = rangesOf(name, band.length ? open(band[0]) : conditions);
      const steps = stepsAlong(name, band, ranges);
      const isGeneral = bands.length < 2 && ranges.length === rangesOf(name, conditions).length;
      const beside = isGeneral
        ? ""
        : spanOf(
            names.filter((other) => other !== name),
            band,
          );
      return { name, beside, steps, turns: changesAlong(name, steps, band).map((turn) => ({ ...turn, beside })) };
    });
  });
  // Two packages that each need several strips would say the same twice.
  const several = byPackage.filter((strips) => strips.length > 1);
  const chosen = several.find((strips) => strips[0].name === "torch") ?? several[0];
  return byPackage
    .filter((strips) => strips.length < 2 || strips === chosen)
    .flatMap((strips) => strips.sort((one, other) => one.beside.localeCompare(other.beside, "en", { numeric: true })))
    .filter(({ steps }) => steps.length);
});

const rangesOf = (name, conditions) =>
  distinct(
    conditions
      .flatMap(Object.entries)
      .filter(([other]) => canonical(other) === name)
      .map(([, range]) => range),
  );

// conda-forge's 2.5.1.post107 is the release 2.5.1.
function labelOf(name, { versions, column }) {
  if (name === "python") return minorOf(versions[name]);
  return column && isConda(column)
    ? numbersOf(versions[name]).join(".") || versions[name]
    : versions[name].split("+")[0];
}

function spanOf(names, measurements) {
  const span = (name) => {
    const seen = sortedVersions(
      name,
      measurements.filter((each) => name in each.versions).map((each) => labelOf(name, each)),
    );
    return seen.length && `${inWords(name)} ${distinct([seen[0], seen.at(-1)]).join(" – ")}`;
  };
  return present(names.map(span)).join(", ");
}

// Without the ranges, a green run of versions would paper over a bad release that no stack happens to hold.
function stepsAlong(name, measurements, ranges) {
  const groups = groupBy(measurements, (each) => labelOf(name, each));
  const tried = [...groups].map(([version, own]) => ({ version, label: version, ...stepOf(own) }));
  const isOutdone = (range) =>
    ranges.some((other) => [range, other].every((each) => /^<[\d.]+$/.test(each)) && contains(other, range.slice(1)));
  const untried = ranges
    .filter((range) => !isOutdone(range) && !tried.some(({ version }) => contains(range, version)))
    .map((range) => ({
      version: range.match(/(?:>=?|==)\s*([\d.]+)/)?.[1] ?? "0",
      label: range,
      state: "reported to fail",
      example: {},
    }));
  return [...tried, ...untried].sort((one, other) => compareVersions(name, one.version, other.version));
}

export function stepOf(measurements) {
  const hasRun = (each) => !["not run", "blocked", "error", "uninstallable"].includes(each.verdict);
  const ran = measurements.filter(hasRun);
  const verdicts = distinct(ran.map((each) => each.verdict));
  const expected = measurements.find(
    (each) => !hasRun(each) && each.row && cellAt(each.row, each.column).expectedToFail,
  );
  // A pass on one stack does not speak for another, where it was expected to fail and did not run.
  if (expected && verdicts.join() === "pass") return { state: "mixed", example: expected };
  if (ran.length)
    return {
      state: (verdicts.length === 1 && STATES[verdicts[0]]) || "mixed",
      example: ran.find((each) => each.verdict !== "pass") ?? ran[0],
    };
  return { state: expected ? "reported to fail" : "no verdict", example: expected ?? measurements[0] };
}

// A boundary is exact when no release lies between its two ends.
function changesAlong(name, steps, measurements) {
  const decided = steps.filter(({ state }) => ["passes", "fails", "mixed"].includes(state));
  return decided.slice(1).flatMap((after, index) => {
    const before = decided[index];
    if (before.state === after.state || [before.state, after.state].includes("mixed")) return [];
    const isExact = measurements.some(
      ({ boundary: each }) =>
        each?.package === name &&
        !each.skipped?.length &&
        isSame(name, each.before.version, before.version) &&
        isSame(name, each.after.version, after.version),
    );
    return [{ name, began: after.state === "fails", before: before.version, after: after.version, isExact }];
  });
}

export function boundaryInWords({ name, began, before, after, isExact, beside }) {
  const verb = beside ? `With ${beside}, it ${began ? "began" : "was fixed"}` : began ? "Began" : "Fixed";
  const ends = began ? `last good ${before}, first bad ${after}` : `last bad ${before}, first good ${after}`;
  if (isExact) return [`${verb} in ${inWords(name)} ${after}: ${ends}`, tag("exact")];
  return [`${verb} after ${inWords(name)} ${before}, by ${after}`, tag("approximate")];
}

function stepFace(selector, state, label) {
  const { symbol: sign, tone } = STEPS[state];
  return element(`${selector}.${tone}`, symbol(sign), element("span.unseen", `${state}: `), label);
}

// Neighbouring versions that agree are one segment.
export function shortStrip({ name, beside, steps }) {
  const segments = [];
  for (const step of steps) {
    if (segments.at(-1)?.[0].state === step.state) segments.at(-1).push(step);
    else segments.push([step]);
  }
  return stripLine(
    name,
    beside,
    segments.map((segment) => {
      const { state } = segment[0];
      const span = distinct([segment[0].label, segment.at(-1).label]).join(" – ");
      const isLabelled = segments.length <= MOST_LABELLED_SEGMENTS || state === "passes" || state === "fails";
      const face = stepFace("li", state, element(isLabelled ? "span" : "span.unseen", span));
      face.style.flexGrow = segment.length;
      return withAttributes(face, { title: `${state}: ${span}` });
    }),
  );
}

export function fullStrip({ name, beside, steps }) {
  return stripLine(
    name,
    beside,
    steps.map(({ label, state, example: { row, column, boundary } }) => {
      const face = withAttributes(stepFace(row ? "a" : "span", state, label), {
        title: boundary ? `${state} when bisected` : state,
      });
      return element("li.step", row ? withAttributes(face, { href: cellUrl(row, column) }) : face);
    }),
  );
}

export const stripLine = (name, beside, items) =>
  element(
    "div.strip",
    beside && element("small", `With ${beside}:`),
    element("span.quiet", name.replace(WRITER, "writer's ")),
    element("ol", items),
  );
export const stripKey = () =>
  element(
    "p.key",
    Object.entries(STEPS).map(([state, look]) => pill(look, state)),
  );
