// Whether a case fails on given versions, and the grade of the evidence.
// Tests hold it to torchmatrix_probe/records/conditions.py and evidence/judging.py.

import { cachedDate, cellAt, columnNamed, columns, data, distinct, heldBy, realColumns, remembered } from "./data.js";
import { element, withAttributes } from "./elements.js";
import {
  CORE,
  canonical,
  compareVersions,
  contains,
  describe,
  inWords,
  isSame,
  measuredVersions,
  NAMED_CONDITIONS,
  numbersOf,
  sortedVersions,
  WRITER,
} from "./versions.js";

const HOST = ["glibc", "gcc"];
const CONDA_BUILD = "conda-forge-build";
export const STATES = { pass: "passes", "known failure": "fails" };
const VERBS = { passes: "passed", fails: "reproduced" };
export const GRADES = {
  measured: "It was run on these versions.",
  inferred: "It was not run on exactly these versions, but the nearest measured ones on both sides agree.",
  "measured elsewhere": "It was reproduced on other versions in the range that these are in.",
  reported: "It comes from a bug report or from source code, and was not measured on these versions.",
};

export const grade = (evidence, ifMeasured) =>
  withAttributes(element(`span.grade.${evidence.replace(" ", ".")}`, evidence), {
    title: (evidence === "measured" && ifMeasured) || GRADES[evidence],
  });
export const conditionsOf = (aCase) => aCase.record?.failsOn ?? [];
export const pinsThatMatter = (aCase) =>
  distinct(
    conditionsOf(aCase)
      .flatMap(Object.keys)
      .filter((name) => !NAMED_CONDITIONS.includes(name))
      .map(canonical),
  );

export const isACircumstance = (name) => [...NAMED_CONDITIONS, ...HOST, CONDA_BUILD].includes(name);
export const only = (isWanted, facts) => Object.fromEntries(Object.entries(facts).filter(([name]) => isWanted(name)));

// A no-deps stack is evidence only for a failure of packages that do not go together.
function noDepsColumnsFor(aCase) {
  const packages = conditionsOf(aCase).map((each) => each.mismatched);
  return columns.filter((column) => !column.standIn && column.noDeps.some((name) => packages.includes(name)));
}

// Each cell of the case that is no stand-in's, and each end of its boundaries.
export const everyMeasurementOf = remembered((aCase) => {
  const ofCells = aCase.rows.flatMap((row) =>
    [...realColumns, ...noDepsColumnsFor(aCase)]
      .filter((column) => cellAt(row, column))
      .map((column) => {
        const writer = row.writer && columnNamed(row.writer, column.run);
        const written =
          writer &&
          Object.fromEntries(Object.entries(heldBy(writer)).map(([name, version]) => [WRITER + name, version]));
        const mismatches = column.noDeps.length > 0 && { mismatched: column.noDeps.join(" ") };
        const versions = written || mismatches ? { ...heldBy(column), ...written, ...mismatches } : heldBy(column);
        const date = (cachedDate(row, column) || column.run.started).slice(0, 10);
        return { row, column, versions, verdict: cellAt(row, column).verdict, name: `${column.name}, ${date}` };
      }),
  );
  const ofEnds = boundariesOf(aCase).flatMap((boundary) =>
    [boundary.before, boundary.after].map((end) => ({
      boundary,
      versions: end.stack ?? {},
      verdict: end.verdict,
      name: `${boundary.package} ${end.version}, ${end.measured}`,
    })),
  );
  return [...ofCells, ...ofEnds];
});
export const boundariesOf = (aCase) => data.boundaries.filter((boundary) => boundary.case === aCase.id);
export const hasAVerdict = (measurement) => !["not run", "blocked", "error"].includes(measurement.verdict);
// What everyone is shown: without the passes that a variable or the host may explain.
export const measurementsOf = remembered((aCase) =>
  everyMeasurementOf(aCase).filter((each) => each.verdict !== "pass" || speaksFor(each, aCase, {})),
);
export const runsOf = remembered((aCase) => measurementsOf(aCase).filter(hasAVerdict));
export const failingForms = (failure) =>
  failure.cases.filter((each) => (each.record ? each.record.failsOn.length : !each.workaround));
// A case that runs the same code where it cannot fail, to show that the code is sound.
export const isAControl = ({ failure, workaround, record }) =>
  Boolean(failure && !workaround && record?.failsOn.length === 0);
export const reproductionsOf = (form) => runsOf(form).filter((each) => each.verdict === "known failure");
export const evidenceOf = (failure) =>
  failingForms(failure).some((form) => reproductionsOf(form).length) ? "measured" : "reported";

// It needs no particular code: installing these versions is enough, or it stops a package among them from working.
export const isOfTheStack = ({ kind, blocks }, versions) =>
  data.kindsOfTheStack.includes(kind) || blocks.some((name) => name in versions);

export function judge(aCase, versions) {
  const { needs = [], ranges = {} } = aCase.record ?? {};
  for (const [name, range] of Object.entries(ranges)) {
    if (name in versions && !contains(range, versions[name]))
      return { state: "passes", evidence: "reported", why: `it applies only to ${name} ${range}` };
  }
  const reported = { ...byTheRecord(aCase, versions), evidence: "reported" };
  const matter = pinsThatMatter(aCase).filter((name) => !isACircumstance(name));
  const needed = aCase.record ? [...matter, ...needs] : ["torch"];
  if (needed.some((name) => !(name in versions))) return reported;
  // On a host that is affected or not known, a pass may come from one that is not affected.
  const byHost = conditionsOf(aCase)
    .map((each) => only((name) => HOST.includes(name), each))
    .filter((each) => Object.keys(each).length);
  const countsPasses = expectsFailure(byHost, versions) === false;
  const runs = everyMeasurementOf(aCase).filter(
    (each) => hasAVerdict(each) && speaksFor(each, aCase, versions) && (countsPasses || each.verdict !== "pass"),
  );
  const exact = runs.filter((each) => isThisStack(each.versions, versions, needed));
  const seen = distinct(exact.map((each) => each.verdict)).sort();
  if (seen.some((verdict) => !STATES[verdict]))
    return { state: "unknown", evidence: "measured", why: `it was ${seen.join(" and ")} on ${exact[0].name}` };
  if (seen.length === 1)
    return { state: STATES[seen[0]], evidence: "measured", why: `${VERBS[STATES[seen[0]]]} on ${exact[0].name}` };
  const why = reported.state !== "unknown" && between(runs, matter, reported.state, versions);
  return why ? { state: reported.state, evidence: "inferred", why } : reported;
}

// False when the verdict may be due to circumstances that the facts do not share.
export function speaksFor({ column, versions, verdict }, aCase, facts) {
  const conditions = conditionsOf(aCase);
  const hasVariables = column?.variables.some((name) => name !== "CUDA_VISIBLE_DEVICES");
  if (!hasVariables && !conditions.flatMap(Object.keys).some(isACircumstance)) return true;
  const absences = conditions.filter((each) => each.without).map((each) => canonical(each.without));
  const isShared = (name) => isACircumstance(name) || absences.includes(name) || name.startsWith("set:");
  const there = { ...versions, ...only(isShared, facts) };
  const expected = expectsFailure(conditions, there);
  if (verdict === "pass") return expected === false;
  return (
    Boolean(expected) ||
    !expectsFailure(
      conditions.map((each) => only((name) => !isACircumstance(name), each)),
      there,
    )
  );
}

export function byTheRecord({ record }, versions) {
  if (!record)
    return {
      state: "unknown",
      why: "these versions were not measured, and this page does not have the ranges that the case declares",
    };
  const [missing, beyond] = [[], []];
  for (const condition of record.failsOn) {
    const held = Object.entries(condition).map(([name, value]) => [canonical(name), holds(name, value, versions)]);
    const named = (answer) => held.filter(([, found]) => found === answer).map(([name]) => name);
    const absent = [...record.needs.filter((name) => !(name in versions)), ...named(null)];
    if (named(false).length)
      beyond.push(...(named(false).every((name) => isBeyond(name, versions)) ? named(false) : []));
    else if (absent.length) missing.push(...absent);
    else return { state: "fails", why: `the catalogue expects it on ${describe([condition])}` };
  }
  if (missing.length)
    return {
      state: "unknown",
      why: `the version of ${distinct(missing).map(inWords).join(" and ")} is not known`,
      missing: distinct(missing),
    };
  if (beyond.length) return { state: "unknown", why: `${beyond[0]} ${versions[beyond[0]]} is newer than any measured` };
  return { state: "passes", why: `the catalogue expects it only on ${describe(record.failsOn)}` };
}

// Null when the facts do not say. Unless they do, no variable is set, and torch is stock and not from conda-forge.
export function holds(name, value, facts) {
  if (name === "stand-in") return facts[name] === value;
  if (name === "unset") return !(`set:${value}` in facts);
  if (name === "without") return !(canonical(value) in facts);
  if (name === "mismatched")
    return facts[name] === "unknown" ? null : (facts[name] ?? "").split(" ").includes(canonical(value));
  const version = facts[canonical(name)] ?? (name === CONDA_BUILD ? "none" : undefined);
  if (version === "none") return false;
  if (version === undefined || (name !== "cuda" && !numbersOf(version).length)) return null;
  return contains(value, name === CONDA_BUILD ? version.slice(-2) : version);
}

export function expectsFailure(conditions, facts) {
  const open = conditions
    .map((each) => Object.entries(each).map(([name, value]) => holds(name, value, facts)))
    .filter((held) => !held.includes(false));
  return open.some((held) => !held.includes(null)) || (open.length ? null : false);
}

export function isBeyond(name, versions) {
  const newest = name !== "cuda" && measuredVersions(name.replace(WRITER, "")).at(-1);
  return Boolean(name in versions && newest) && compareVersions(name, versions[name], newest) > 0;
}

export function isThisStack(held, versions, needed = []) {
  if ([...needed, ...CORE].some((name) => name in versions && !(name in held))) return false;
  return Object.keys(versions).every((name) => !(name in held) || isSame(name, held[name], versions[name]));
}

// The nearest stack on each side along one pin, with the others that matter the same.
function between(runs, matter, state, versions) {
  const decided = runs.filter((each) => STATES[each.verdict] && matter.every((name) => name in each.versions));
  for (const name of matter) {
    const line = decided.filter((each) =>
      matter.every((other) => other === name || isSame(other, each.versions[other], versions[other])),
    );
    const steps = sortedVersions(
      name,
      line.map((each) => each.versions[name]),
    );
    const low = steps.findLast((step) => compareVersions(name, step, versions[name]) <= 0);
    const high = steps.find((step) => compareVersions(name, step, versions[name]) >= 0);
    const isAnEnd = (each) => [low, high].some((end) => compareVersions(name, each.versions[name], end) === 0);
    if (low && high && line.filter(isAnEnd).every((each) => STATES[each.verdict] === state)) {
      return compareVersions(name, low, high)
        ? `${VERBS[state]} on ${name} ${low} and on ${high}`
        : `${VERBS[state]} on ${name} ${low}`;
    }
  }
  return "";
}
