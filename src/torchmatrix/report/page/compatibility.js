// Whether versions work together, from the grid, the index of builds and the catalogue.
// The rule is that of `Judge` in evidence/compatibility.py, and a test holds both to the same answers.

import { conflictsAmong, pythonsFor, releaseOf, releasesOf } from "./builds.js";
import { cases, data, distinct, groupBy, remembered } from "./data.js";
import { expectsFailure, judge, only } from "./judging.js";
import { buildNamedIn } from "./pasted.js";
import { compareVersions, contains, isSame, minorOf, satisfies } from "./versions.js";

// From the best to the worst.
const STATUSES = ["works", "unknown", "partly", "broken", "uninstallable"];

export const gridCells = (data.grid?.cells ?? []).map(([subject, pins, result]) => ({
  subject,
  pins,
  extra_pins: [],
  python_pins: [],
  beside: {},
  causes: [],
  ...data.grid.results[result],
}));
export const cellsBySubject = groupBy(gridCells, (cell) => cell.subject);
export const judgedCells = remembered((subject) =>
  (cellsBySubject.get(subject) ?? []).filter((cell) => cell.status !== "not run"),
);
const cellsByMinor = remembered((subject) => groupBy(judgedCells(subject), (cell) => minorOf(cell.pins[subject])));
export const isCrossed = (cell) => Object.keys(cell.pins).length > 2;
export const nameInPin = (pin) => pin.split(/[<>=!]/)[0].trim();
export const pinsInPhrase = (pins) =>
  Object.entries(pins)
    .sort(([one], [other]) => (other === "torch") - (one === "torch"))
    .map(([name, version], index) => `${["", " with "][index] ?? " and "}${name} ${version}`)
    .join("");

// `reasons` has the worst first. Each has a status, and a `cell` with its `cause`, a known `failure`, or what is `said`.
export function compatibilityOf(versions, { readsNames = true } = {}) {
  const named = Object.keys(versions).filter((name) => !data.grid.supporting.includes(name));
  const subjects = named.length > 1 ? named.filter((name) => name !== "torch") : named;
  const cells = new Map(subjects.map((name) => [name, nearestCells(name, versions)]));
  const used = [...cells.values()].flat();
  const reasons = reasonsOfTheIndex(versions);
  // A cell was resolved for real, which says more than the index does of some Python.
  if (!reasons.length && (!used.length || "python" in versions)) reasons.push(...lackOfAPython(versions));
  if (!reasons.some((each) => each.status === "uninstallable")) {
    reasons.push(...used.flatMap((cell) => readCell(cell, versions)));
    reasons.push(
      ...recordedStops(versions, cells).filter(({ failure }) => !reasons.some((each) => each.cause?.id === failure.id)),
    );
    reasons.push(...contradictions(used, versions));
    for (const [name, own] of cells) {
      const about = () => reasons.filter((each) => (each.cell?.subject ?? each.conflict?.name ?? each.about) === name);
      if (readsNames && !about().some((each) => ["broken", "uninstallable"].includes(each.status)))
        reasons.push(...lackingImports(name, versions, own));
      const pair = only((each) => ["torch", name].includes(each), versions);
      if (!about().length && !own.length)
        reasons.push({
          status: "unknown",
          unmeasured: `${name} ${versions[name]}`,
          said: `${pinsInPhrase(pair)} was not measured`,
        });
    }
  }
  reasons.sort((one, other) => STATUSES.indexOf(other.status) - STATUSES.indexOf(one.status));
  const extra = distinct([...used.flatMap((cell) => cell.extra_pins), ...neededToday(versions)]);
  return {
    status: reasons[0]?.status ?? "unknown",
    reasons,
    extraPins: extra.filter((pin) => !(nameInPin(pin) in versions)),
  };
}

// pip lets a CUDA pass, and a torch that only the compiled code asks for.
export const isLetPass = ({ name, version, needs }) =>
  needs === "cuda" || (needs === "torch" && releaseOf(name, version).is_undeclared);

function reasonsOfTheIndex(versions) {
  return conflictsAmong(versions).map((conflict) => ({
    status: isLetPass(conflict) ? "broken" : "uninstallable",
    conflict,
  }));
}

function lackOfAPython(versions) {
  const [pythons, python] = [pythonsFor(versions), minorOf(versions.python ?? "")];
  if (python ? pythons.includes(python) : pythons.length) return [];
  if (python && !data.grid.pythons.includes(python) && pythons.includes(data.grid.pythons[0]))
    return [{ status: "unknown", said: `Nothing is known of Python ${python}` }];
  const which = python ? `Python ${python} does not have` : "No Python has";
  return [{ status: "uninstallable", said: `${which} wheels of these releases, and of what they require` }];
}

// The cells of the same minors that are nearest. A package that uses transformers was run against each torch, and on one
// torch against each transformers. Both have to speak, and a failure there counts only if that torch works with some.
function nearestCells(subject, versions) {
  const minor = minorOf(versions[subject]);
  // Under 0.0, as with xformers, each is a release of its own.
  const isAPatch = (cell) => minor !== "0.0" || isSame(subject, cell.pins[subject], versions[subject]);
  const own = (cellsByMinor(subject).get(minor) ?? []).filter(isAPatch);
  const alike = (name) => own.filter((cell) => minorOf(cell.pins[name] ?? "") === minorOf(versions[name] ?? ""));
  const cells = alike("torch");
  const plain = cells.filter((cell) => !isCrossed(cell));
  const along = nearestPatches(plain.length ? plain : cells.slice(-1), versions);
  if (!(own.some(isCrossed) && along.length && "transformers" in versions)) return along;
  const across = alike("transformers").filter(isCrossed);
  const both = across.filter((cell) => cells.includes(cell));
  if (both.length) return nearestPatches(both, versions);
  if (minorOf(along[0].beside.transformers ?? "") === minorOf(versions.transformers) || along[0].status !== "works")
    return along;
  const last = across.findLast((cell) =>
    own.some((each) => each.status === "works" && each.pins.torch === cell.pins.torch),
  );
  return last ? [...along, last] : [];
}

// An edge inside a minor has a cell on each side of it, so the next cell up is on the same side.
function nearestPatches(cells, versions) {
  const names = Object.keys(cells[0]?.pins ?? {})
    .filter((name) => name in versions)
    .sort();
  const orders = (one, other) => names.map((name) => compareVersions(name, one[name], other[name]));
  const isWithin = (one, other) => orders(one, other).every((order) => order <= 0);
  const later = cells.filter((cell) => isWithin(versions, cell.pins));
  if (!later.length)
    return cells.filter((cell) => !cells.some((other) => orders(other.pins, cell.pins).find(Boolean) > 0));
  return later.filter(
    (cell) => !later.some((other) => isWithin(other.pins, cell.pins) && !isWithin(cell.pins, other.pins)),
  );
}

const isCellOf = (versions) => (cell) =>
  Object.entries(cell.pins).every(([name, version]) => isSame(name, version, versions[name] ?? version));

// The names that a package imports and these versions lack, unless a cell did without.
function lackingImports(name, versions, cells) {
  const lackedBy = (pins) =>
    (data.grid.lackingImports[name]?.[releaseOf(name, pins[name])?.version ?? pins[name]] ?? []).filter(
      ([other, first, end]) => other in pins && contains(end ? `>=${first},<${end}` : `>=${first}`, pins[other]),
    );
  if (cells.length && cells.every(isCellOf(versions))) return [];
  return lackedBy(versions)
    .filter(([other]) => !cells.some((cell) => lackedBy(cell.pins).some(([lacker]) => lacker === other)))
    .map(([other, , , imported]) => ({
      status: "broken",
      evidence: "inferred",
      about: name,
      said: `${name} ${versions[name]} imports names that ${other} ${versions[other]} lacks, such as ${imported}`,
    }));
}

function readCell(cell, versions) {
  const isExact = isCellOf(versions)(cell);
  const held = { ...cell.beside, ...cell.pins, ...(cell.python && { python: cell.python }) };
  const isAsItWasRun = () =>
    [undefined, releaseOf("torch", held.torch)?.cuda].includes(versions.cuda ?? buildNamedIn(versions.torch)) &&
    [...data.neighbours, ...Object.keys(held)].every(
      (name) => !(name in versions) || isSame(name, versions[name], held[name] ?? ""),
    );
  const isMeasured = isExact && (cell.status !== "works" || isAsItWasRun());
  const reason = { status: cell.status, evidence: isMeasured ? "measured" : "inferred", cell };
  const causes = cell.causes.map((cause) =>
    cause.id && !isExact && expectsFailure(cause.failsOn, { ...held, ...versions }) === false
      ? {
          status: "unknown",
          said: `${pinsInPhrase(cell.pins)} fails in a way that spares these versions, which were not run`,
        }
      : { ...reason, cause },
  );
  return ["works", "uninstallable"].includes(cell.status) ? [reason, ...causes] : causes;
}

// The known failures that stop one of these packages, unless a cell has had its say.
function recordedStops(versions, cells) {
  return data.grid.stopping.flatMap((failure) => {
    const { failsOn, needs } = failure.record;
    const stopped = failure.blocks.filter((name) => name in versions);
    if (
      !stopped.length ||
      needs.some((name) => name !== "torch" && !(name in versions)) ||
      !expectsFailure(failsOn, versions)
    )
      return [];
    if (
      stopped
        .flatMap((name) => cells.get(name) ?? [])
        .some((cell) => expectsFailure(failsOn, { ...cell.beside, ...cell.pins }))
    )
      return [];
    const { state, evidence } = judge(cases.get(failure.id) ?? { ...failure, rows: [] }, versions);
    const isFatal = failure.isBlocker || stopped.some((name) => failure.stopsWholly.includes(name));
    return state === "fails" ? [{ status: isFatal ? "broken" : "partly", evidence, failure, about: stopped[0] }] : [];
  });
}

// A cell says nothing for a version that one of its extra pins keeps out.
const contradictions = (cells, versions) =>
  cells
    .filter((cell) => ["works", "partly"].includes(cell.status))
    .flatMap((cell) =>
      [...cell.extra_pins, ...cell.python_pins]
        .filter((pin) => nameInPin(pin) in versions && !satisfies(pin, versions[nameInPin(pin)]))
        .map((pin) => ({ status: "unknown", said: `${pinsInPhrase(cell.pins)} was measured only with ${pin}` })),
    );

// The pins that keep the newest numpy and the like from stopping these packages.
function neededToday(versions) {
  const newest = data.neighbours.flatMap((name) =>
    releasesOf(name)
      .slice(-1)
      .map((each) => [name, each.version]),
  );
  const today = { ...Object.fromEntries(newest), ...versions };
  return data.grid.stopping
    .filter(
      ({ isBlocker, blocks, record }) =>
        isBlocker && blocks.some((name) => name in versions) && expectsFailure(record.failsOn, today),
    )
    .flatMap(({ move }) => move.filter((pin) => data.neighbours.includes(nameInPin(pin))));
}
