// The measured stack to move to.

import { cellAt, columns, heldBy, realColumns } from "./data.js";
import { runsOf } from "./judging.js";
import { canUseGpu } from "./kernels.js";
import { CORE, compareNumbers, compareVersions, isSame, measuredVersions } from "./versions.js";

const WEIGHT_OF_TORCH = 4;

export const failingForms = (failure) =>
  failure.cases.filter((each) => (each.record ? each.record.failsOn.length : !each.workaround));

// Some form of it ran there, every form that ran passed, and none that did not run is reported to fail.
function isGreenOn(failure, column) {
  const verdicts = failingForms(failure)
    .flatMap(runsOf)
    .filter((each) => each.column === column)
    .map((each) => each.verdict);
  const isReported = failure.cases.some((each) =>
    each.rows.some((row) => cellAt(row, column)?.expectedToFail && cellAt(row, column).verdict !== "pass"),
  );
  return verdicts.length > 0 && verdicts.every((verdict) => verdict === "pass") && !isReported;
}

export function nearestGreen(versions, avoided, capability) {
  const inDoubt = new Set(columns.filter((column) => column.standing !== "healthy").map((column) => column.name));
  const fits = (column) =>
    !inDoubt.has(column.name) &&
    (!capability || canUseGpu(column, capability)) &&
    avoided.every((failure) => isGreenOn(failure, column));
  const costs = realColumns.filter(fits).map((column) => ({ column, cost: costOfMoving(versions, heldBy(column)) }));
  return costs.sort((one, other) => compareNumbers(one.cost, other.cost))[0]?.column;
}

// First the packages that it lacks; then how many measured releases lie between. torch takes others along.
function costOfMoving(versions, held) {
  const names = Object.keys(versions).filter((name) => name !== "cuda");
  const steps = (name) => {
    if (!(name in held) || isSame(name, held[name], versions[name])) return 0;
    const isBetween = (step) =>
      compareVersions(name, step, held[name]) * compareVersions(name, step, versions[name]) < 0;
    return (1 + measuredVersions(name).filter(isBetween).length) * (name === "torch" ? WEIGHT_OF_TORCH : 1);
  };
  const distance = (some) => some.reduce((sum, name) => sum + steps(name), 0);
  return [
    names.filter((name) => !(name in held)).length,
    distance(names.filter((name) => CORE.includes(name))),
    distance(names),
  ];
}
