// A case along the versions of one package.

import { cellAt, distinct, groupBy, remembered } from "./data.js";
import { element, pill, symbol, tag, withAttributes } from "./elements.js";
import { boundariesOf, conditionsOf, holds, measurementsOf, pinsThatMatter, STATES } from "./judging.js";
import { cellUrl } from "./route.js";
import { canonical, compareVersions, contains, inWords, isSame, minorOf, WRITER } from "./versions.js";

const MOST_LABELLED_SEGMENTS = 5;
export const STEPS = {
  passes: { symbol: "✓", tone: "good" },
  fails: { symbol: "✗", tone: "bad" },
  mixed: { symbol: "±", tone: "unsure" },
  "reported to fail": { symbol: "!", tone: "reported" },
  "no verdict": { symbol: "○", tone: "absent" },
};

// Only stacks where this package decides are counted: those whose other pins are in the record's range.
export const stripsOf = remembered((aCase) => {
  const conditions = conditionsOf(aCase);
  return (conditions.length ? pinsThatMatter(aCase) : ["torch"])
    .map((name) => {
      const othersHold = (versions) => (condition) =>
        Object.entries(condition).every(([other, value]) => canonical(other) === name || holds(other, value, versions));
      const counts = ({ versions }) =>
        name in versions && (!conditions.length || conditions.some(othersHold(versions)));
      const groups = groupBy(measurementsOf(aCase).filter(counts), ({ versions }) =>
        name === "python" ? minorOf(versions[name]) : versions[name].split("+")[0],
      );
      const tried = [...groups].map(([version, measurements]) => ({
        version,
        label: version,
        ...stepOf(measurements),
      }));
      const steps = [...tried, ...untriedRanges(conditions, name, tried)].sort((one, other) =>
        compareVersions(name, one.version, other.version),
      );
      return { name, steps, turns: changesAlong(aCase, name, steps) };
    })
    .filter(({ steps }) => steps.length);
});

// Without these, a green run of versions would paper over a bad release that no stack happens to hold.
function untriedRanges(conditions, name, tried) {
  const ranges = conditions.flatMap((condition) =>
    Object.entries(condition)
      .filter(([other]) => canonical(other) === name)
      .map(([, range]) => range),
  );
  return distinct(ranges)
    .filter((range) => !tried.some(({ version }) => contains(range, version)))
    .map((range) => ({
      version: range.match(/(?:>=?|==)\s*([\d.]+)/)?.[1] ?? "0",
      label: range,
      state: "reported to fail",
      example: {},
    }));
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
function changesAlong(aCase, name, steps) {
  const decided = steps.filter(({ state }) => ["passes", "fails", "mixed"].includes(state));
  return decided.slice(1).flatMap((after, index) => {
    const before = decided[index];
    if (before.state === after.state || [before.state, after.state].includes("mixed")) return [];
    const isExact = boundariesOf(aCase).some(
      (each) =>
        each.package === name &&
        !each.skipped?.length &&
        isSame(name, each.before.version, before.version) &&
        isSame(name, each.after.version, after.version),
    );
    return [{ name, began: after.state === "fails", before: before.version, after: after.version, isExact }];
  });
}

export function boundaryInWords({ name, began, before, after, isExact }) {
  const ends = began ? `last good ${before}, first bad ${after}` : `last bad ${before}, first good ${after}`;
  if (isExact) return [`${began ? "Began" : "Fixed"} in ${inWords(name)} ${after}: ${ends}`, tag("exact")];
  return [`${began ? "Began" : "Fixed"} after ${inWords(name)} ${before}, by ${after}`, tag("approximate")];
}

function stepFace(selector, state, label) {
  const { symbol: sign, tone } = STEPS[state];
  return element(`${selector}.${tone}`, symbol(sign), element("span.unseen", `${state}: `), label);
}

// Neighbouring versions that agree are one segment.
export function shortStrip({ name, steps }) {
  const segments = [];
  for (const step of steps) {
    if (segments.at(-1)?.[0].state === step.state) segments.at(-1).push(step);
    else segments.push([step]);
  }
  return stripLine(
    name,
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

export function fullStrip({ name, steps }) {
  return stripLine(
    name,
    steps.map(({ label, state, example: { row, column, boundary } }) => {
      const face = withAttributes(stepFace(row ? "a" : "span", state, label), {
        title: boundary ? `${state} when bisected` : state,
      });
      return element("li.step", row ? withAttributes(face, { href: cellUrl(row, column) }) : face);
    }),
  );
}

const stripLine = (name, items) =>
  element("div.strip", element("span.quiet", name.replace(WRITER, "writer's ")), element("ol", items));
export const stripKey = () =>
  element(
    "p.key",
    Object.entries(STEPS).map(([state, look]) => pill(look, state)),
  );
