// Whether a build of torch can run on a GPU.

import { buildsOfTorch } from "./builds.js";
import { data, heldBy, realColumns, remembered, text } from "./data.js";
import { present } from "./elements.js";
import { compareNumbers, contains, isSame, numbersOf } from "./versions.js";

export const gpuOptions = () => data.gpus.map(({ capability, label }) => [capability, `${label} (${capability})`]);
export const firstDriver = (capability) => data.gpus.find((each) => each.capability === capability)?.driver;

// As `capability_of` in releases/builds/gpus.py reads a name.
export function capabilityOf(name) {
  const words = (name.toUpperCase().match(/[A-Z0-9.]+/g) ?? []).join(" ");
  return data.gpus.find(({ names }) => new RegExp(`\\b(?:${names})\\b`).test(words))?.capability;
}

// Machine code (sm) runs on later minors of its major, and PTX (compute) on any later GPU.
function runsOnGpu({ isPtx, built, suffix }, gpu) {
  const order = compareNumbers(built, gpu);
  return suffix === "a" ? order === 0 : order <= 0 && ((isPtx && !suffix) || built[0] === gpu[0]);
}

const listedIn = remembered((architectures) =>
  [...architectures.matchAll(/(sm|compute)_(\d+)(\d)([a-z]?)/g)].map(([, kind, major, minor, suffix]) => ({
    isPtx: kind === "compute",
    built: [Number(major), Number(minor)],
    suffix,
  })),
);
export const kernelsFor = (architectures, capability) =>
  listedIn(architectures).filter((each) => runsOnGpu(each, numbersOf(capability)));

// The same rule as `support_for` in the probe. tests/machinery/kernels.json holds both to it.
export function hasKernels(architectures, cuda, capability) {
  const [listed, fitting] = [listedIn(architectures), kernelsFor(architectures, capability)];
  if (fitting.some((each) => !each.isPtx)) return true;
  // PTX that is older than the build's machine code, or from before CUDA 11, is not meant for a later GPU.
  const newest = (isPtx) => Math.max(0, ...listed.filter((each) => each.isPtx === isPtx).map((each) => each.built[0]));
  return fitting.length > 0 && contains(">=11", cuda ?? "") && newest(true) >= newest(false);
}

export const canUseGpu = (column, capability) => hasKernels(text(column.architectures), column.cuda, capability);
export const ranOn = (column, capability) => column.ranOnGpu && column.gpus.includes(capability);

// A vendor's or conda's build is not in the index, but may have been measured.
function buildOf({ torch = "", cuda }) {
  const isIt = (column) =>
    column.architectures &&
    isSame("torch", heldBy(column).torch ?? "", torch) &&
    (cuda ? isSame("cuda", column.cuda, cuda) : !buildsOfTorch(torch).length);
  const column = realColumns.find(isIt);
  const indexed = buildsOfTorch(torch).find((each) => (cuda ? isSame("cuda", each.cuda, cuda) : each.is_on_pypi));
  return indexed ?? (column && { cuda: column.cuda, architectures: text(column.architectures).split(" ") });
}

export const buildRunsOn = (build, capability) =>
  hasKernels((build.architectures ?? []).join(" "), build.cuda, capability);
export const suitsDriver = ({ least_driver: least }, driver) =>
  !driver || !least || compareNumbers(numbersOf(driver), numbersOf(least).slice(0, numbersOf(driver).length)) >= 0;

// Whether the build can use the GPU and its driver. Neither `isBroken` nor `isFine` means that it is not known.
export function kernelsFinding(versions, capability, driver) {
  if (versions.cuda && !numbersOf(versions.cuda).length)
    return { isBroken: true, said: `A ${versions.cuda.toUpperCase()} build of torch cannot use an NVIDIA GPU.` };
  if (!suitsDriver({ least_driver: firstDriver(capability) }, driver))
    return { isBroken: true, said: `Such a GPU needs driver ${firstDriver(capability)} or later.` };
  const build = buildOf(versions);
  if (!build?.architectures) return { said: "This build of torch is not in the index, so its kernels are not known." };
  const name = `torch ${versions.torch} for CUDA ${build.cuda}${versions.cuda ? "" : ", which is PyPI's,"}`;
  const fits = (each) => (!capability || buildRunsOn(each, capability)) && suitsDriver(each, driver);
  const others = fits(build) ? [] : buildsOfTorch(versions.torch).filter(fits);
  const said = present([
    capability &&
      `${name} has ${buildRunsOn(build, capability) ? "" : "no "}kernels for compute capability ${capability}. It ${build.evidence === "reported" ? "is reported to list" : "lists"} ${build.architectures.join(" ")}.`,
    driver && build.least_driver && `${capability ? "It" : name} needs driver ${build.least_driver} or later.`,
    others.length && `The build for CUDA ${others.at(-1).cuda} of the same torch would do.`,
  ]);
  return { isBroken: !fits(build), isFine: fits(build), said: said.join(" ") };
}
