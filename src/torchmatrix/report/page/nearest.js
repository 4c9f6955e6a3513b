// The measured stack to move to, and whether a build of torch runs on a GPU.
const GPUS = [
  ["3.7", "K80"], ["6.0", "P100"], ["6.1", "GTX 10"], ["7.0", "V100"], ["7.5", "T4, RTX 20"], ["8.0", "A100"], ["8.6", "A10, RTX 30"],
  ["8.9", "L4, L40, RTX 40"], ["9.0", "H100, H200"], ["10.0", "B200"], ["12.0", "RTX 50"],
];
const WEIGHT_OF_TORCH = 4;

const failingForms = (failure) => failure.cases.filter((each) => (each.record ? each.record.failsOn.length : !each.workaround));

// Some form of it ran there, every form that ran passed, and none that did not run is reported to fail.
function isGreenOn(failure, column) {
  const verdicts = failingForms(failure).flatMap(runsOf).filter((each) => each.column === column).map((each) => each.verdict);
  const isReported = failure.cases.some((each) => each.rows.some((row) => cellAt(row, column)?.expectedToFail && cellAt(row, column).verdict !== "pass"));
  return verdicts.length > 0 && verdicts.every((verdict) => verdict === "pass") && !isReported;
}

function nearestGreen(versions, avoided, capability) {
  const inDoubt = new Set(columns.filter((column) => column.standing !== "healthy").map((column) => column.name));
  const fits = (column) => !inDoubt.has(column.name) && (!capability || hasKernels(column, capability)) && avoided.every((failure) => isGreenOn(failure, column));
  const costs = realColumns.filter(fits).map((column) => ({ column, cost: costOfMoving(versions, heldBy(column)) }));
  return costs.sort((one, other) => compareNumbers(one.cost, other.cost))[0]?.column;
}

// First the packages that it lacks; then how many measured releases lie between. torch takes others along.
function costOfMoving(versions, held) {
  const names = Object.keys(versions).filter((name) => name !== "cuda");
  const steps = (name) => {
    if (!(name in held) || isSame(name, held[name], versions[name])) return 0;
    const isBetween = (step) => compareVersions(name, step, held[name]) * compareVersions(name, step, versions[name]) < 0;
    return (1 + measuredVersions(name).filter(isBetween).length) * (name === "torch" ? WEIGHT_OF_TORCH : 1);
  };
  const distance = (some) => some.reduce((sum, name) => sum + steps(name), 0);
  return [names.filter((name) => !(name in held)).length, distance(names.filter((name) => CORE.includes(name))), distance(names)];
}

const ranOn = (column, capability) => column.ranOnGpu && column.gpus.includes(capability);

function kernelsFinding(versions, capability) {
  const gpu = `compute capability ${capability}`;
  if (versions.cuda === "cpu") return { isBroken: true, said: "A CPU build of torch cannot use a GPU." };
  const isOfTheSeries = (column) => column.architectures && minorOf(heldBy(column).torch ?? "") === minorOf(versions.torch) && isSame("cuda", column.cuda, versions.cuda ?? column.cuda);
  const series = versions.torch ? realColumns.filter(isOfTheSeries) : [];
  const exact = series.find((column) => isSame("torch", heldBy(column).torch, versions.torch));
  const build = exact ?? series[0];
  const unknown = "This build of torch was not measured, so its kernels are not known.";
  if (!build) return { said: unknown };
  const has = hasKernels(build, capability);
  const source = `It lists ${text(build.architectures)}.${versions.cuda ? "" : " Builds for another CUDA list others."}`;
  const said = `torch ${heldBy(build).torch} for CUDA ${build.cuda} has ${has ? "" : "no "}kernels for ${gpu}. ${source}`;
  return exact ? { isBroken: !has, isFine: has, said } : { said: `${unknown} ${said}` };
}
