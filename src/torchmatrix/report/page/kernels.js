// Whether a build of torch can run on a GPU.

import { heldBy, realColumns, text } from "./data.js";
import { compareNumbers, contains, isSame, minorOf, numbersOf } from "./versions.js";

export const GPUS = [
  ["3.7", "K80"],
  ["6.0", "P100"],
  ["6.1", "GTX 10"],
  ["7.0", "V100"],
  ["7.5", "T4, RTX 20"],
  ["8.0", "A100"],
  ["8.6", "A10, RTX 30"],
  ["8.9", "L4, L40, RTX 40"],
  ["9.0", "H100, H200"],
  ["10.0", "B200"],
  ["12.0", "RTX 50"],
];

// Machine code (sm) runs on later minors of its major, and PTX (compute) on any later GPU.
function runsOnGpu({ isPtx, built, suffix }, gpu) {
  const order = compareNumbers(built, gpu);
  return suffix === "a" ? order === 0 : order <= 0 && ((isPtx && !suffix) || built[0] === gpu[0]);
}

// The same rule as `support_for` in the probe. tests/machinery/kernels.json holds both to it.
function hasKernels(architectures, cuda, capability) {
  const listed = [...architectures.matchAll(/(sm|compute)_(\d+)(\d)([a-z]?)/g)].map(
    ([, kind, major, minor, suffix]) => ({ isPtx: kind === "compute", built: [Number(major), Number(minor)], suffix }),
  );
  const fitting = listed.filter((each) => runsOnGpu(each, numbersOf(capability)));
  if (fitting.some((each) => !each.isPtx)) return true;
  // PTX that is older than the build's machine code, or from before CUDA 11, is not meant for a later GPU.
  const newest = (isPtx) => Math.max(0, ...listed.filter((each) => each.isPtx === isPtx).map((each) => each.built[0]));
  return fitting.length > 0 && contains(">=11", cuda ?? "") && newest(true) >= newest(false);
}

export const canUseGpu = (column, capability) => hasKernels(text(column.architectures), column.cuda, capability);
export const ranOn = (column, capability) => column.ranOnGpu && column.gpus.includes(capability);

export function kernelsFinding(versions, capability) {
  const gpu = `compute capability ${capability}`;
  if (versions.cuda === "cpu") return { isBroken: true, said: "A CPU build of torch cannot use a GPU." };
  const isOfTheSeries = (column) =>
    column.architectures &&
    minorOf(heldBy(column).torch ?? "") === minorOf(versions.torch) &&
    isSame("cuda", column.cuda, versions.cuda ?? column.cuda);
  const series = versions.torch ? realColumns.filter(isOfTheSeries) : [];
  const exact = series.find((column) => isSame("torch", heldBy(column).torch, versions.torch));
  const build = exact ?? series[0];
  const unknown = "This build of torch was not measured, so its kernels are not known.";
  if (!build) return { said: unknown };
  const has = canUseGpu(build, capability);
  const source = `It lists ${text(build.architectures)}.${versions.cuda ? "" : " Builds for another CUDA list others."}`;
  const said = `torch ${heldBy(build).torch} for CUDA ${build.cuda} has ${has ? "" : "no "}kernels for ${gpu}. ${source}`;
  return exact ? { isBroken: !has, isFine: has, said } : { said: `${unknown} ${said}` };
}
