// The measured stack to move to. The rule is that of `nearest_working_stack` in evidence/knowledge.py,
// and tests/machinery/nearest.json tests both.

import { buildsOfTorch } from "./builds.js";
import { cellAt, columns, data, heldBy, isConda, realColumns } from "./data.js";
import { everyMeasurementOf, failingForms, hasAVerdict, speaksFor } from "./judging.js";
import { canUseGpu, suitsDriver } from "./kernels.js";
import { CORE, compareNumbers, compareVersions, isSame, measuredVersions, minorOf } from "./versions.js";

const WEIGHT_OF_TORCH = 4;

// Some form of the failure passed there, and no form failed or is reported to fail.
export function avoids(column, failure, facts) {
  const counts = (form) => (each) =>
    each.column === column && hasAVerdict(each) && (each.verdict !== "pass" || speaksFor(each, form, facts));
  const verdicts = failingForms(failure)
    .flatMap((form) => everyMeasurementOf(form).filter(counts(form)))
    .map((each) => each.verdict);
  const isReported = failure.cases.some((each) =>
    each.rows.some((row) => cellAt(row, column)?.expectedToFail && cellAt(row, column).verdict !== "pass"),
  );
  return verdicts.length > 0 && verdicts.every((verdict) => verdict === "pass") && !isReported;
}

export function nearestWorkingStack(versions, avoided, capability, driver) {
  const inDoubt = new Set(columns.filter((column) => column.standing !== "healthy").map((column) => column.name));
  const fits = (column) =>
    !inDoubt.has(column.name) &&
    (!capability || canUseGpu(column, capability)) &&
    suitsDriver(buildsOfTorch(heldBy(column).torch ?? "").find((each) => each.cuda === column.cuda) ?? {}, driver) &&
    avoided.every((failure) => avoids(column, failure, versions));
  const costs = realColumns.filter(fits).map((column) => ({ column, cost: costOfMoving(versions, column) }));
  return costs.sort((one, other) => compareNumbers(one.cost, other.cost))[0]?.column;
}

// First the packages that it lacks, and whether it takes conda. Then how many measured releases away its core packages
// are, how many of them are older, and how far all packages are. Last, how old the core packages are that are not given.
function costOfMoving(given, column) {
  const held = heldBy(column);
  const names = Object.keys(given).filter((name) => name !== "cuda" && !data.addOns.includes(name));
  const unstated = CORE.filter((name) => !(name in given) && name in held);
  const versions = { ...given, ...Object.fromEntries(unstated.map((name) => [name, measuredVersions(name).at(-1)])) };
  const steps = (name) => {
    if (!(name in held) || isSame(name, held[name], versions[name])) return 0;
    const isBetween = (step) =>
      compareVersions(name, step, held[name]) * compareVersions(name, step, versions[name]) < 0;
    // 2.1.0 and 2.1.0+cpu are one release.
    const between = measuredVersions(name)
      .filter(isBetween)
      .filter((step, index, all) => index === 0 || compareVersions(name, all[index - 1], step));
    return (1 + between.length) * (name === "torch" ? WEIGHT_OF_TORCH : 1);
  };
  const distance = (some) => some.reduce((sum, name) => sum + steps(name), 0);
  const core = CORE.filter((name) => name in given && name in held);
  const older = core.filter((name) => compareVersions(name, held[name], given[name]) < 0);
  return [
    names.filter((name) => !(name in held)).length,
    Number(isConda(column)),
    distance(core.filter((name) => older.includes(name) || minorOf(held[name]) !== minorOf(given[name]))),
    older.length,
    distance(names),
    distance(unstated),
  ];
}
