// The stack to install for a GPU, a driver, a Python and some packages.
// The rule is that of `Chooser` in evidence/stack_choice.py, and a test holds both to the same commands.

import { buildsOfTorch, conflictsAmong, isTorchKnown, majorOf, pythonsFor, releaseOf, releasesOf } from "./builds.js";
import { compatibilityOf, judgedCells } from "./compatibility.js";
import { data, distinct, remembered } from "./data.js";
import { present } from "./elements.js";
import { firstDriver, kernelsFor, suitsDriver } from "./kernels.js";
import { allows, CORE, numbersOf, sortedVersions } from "./versions.js";

const A_DAY = 86_400_000;

// Newest first. Of a package that is only in the grid, nothing but the version is known.
export const candidatesOf = remembered((name) => {
  const measured = sortedVersions(
    name,
    judgedCells(name).map((cell) => cell.pins[name]),
  );
  const bare = measured.map((version) => ({ name, version, date: "", wheels: [], requires: {} }));
  return (releasesOf(name).length ? releasesOf(name) : bare).toReversed();
});

// The best stack and, if its torch is not PyPI's, the best whose torch is.
export function stacksFor(demands) {
  const best = bestStack(demands);
  return present([best, best && !best.build.is_on_pypi && bestStack(demands, (build) => build.is_on_pypi)]);
}

// One that is in doubt, or works only partly, is the last resort.
export function bestStack(demands, isAllowed = () => true) {
  const { gpu, driver, packages = [] } = demands;
  const isEnough = (build) => suitsDriver(build, driver) && suitsDriver({ least_driver: firstDriver(gpu) }, driver);
  const hasCode = (build) => !gpu || kernelsFor((build.architectures ?? []).join(" "), gpu).some((each) => !each.isPtx);
  const allowed = candidatesOf("torch")
    .flatMap(({ version }) =>
      buildsOfTorch(version).toSorted((one, other) => !one.is_on_pypi - !other.is_on_pypi || other.cuda - one.cuda),
    )
    .filter((build) => isAllowed(build) && hasCode(build) && isEnough(build));
  const wanted = distinct(["torchvision", ...packages]);
  return searchFrom(demands, wanted, [], allowed, true) ?? searchFrom(demands, wanted, [], allowed, false);
}

// Chooses one package after another, keeping the builds of torch that suit them all.
function searchFrom(demands, wanted, chosen, allowed, isStrict) {
  const turnOf = (name) => data.grid.chosenLast.indexOf(name) - (name === "vllm");
  const names = wanted
    .filter((name) => !chosen.some((each) => each.name === name))
    .sort((one, other) => turnOf(one) - turnOf(other) || (one < other ? -1 : 1));
  const isOpen = (each, builds) =>
    chosen.every((other) => goTogether(each, other)) &&
    hasOwnKernels(each, demands.gpu, isStrict) &&
    builds.some(suitsBuild(isStrict)(each));
  if (!names.every((name) => candidatesOf(name).some((each) => isOpen(each, allowed)))) return null;
  // One more package mends nothing, so a search goes on only if some build is still good.
  const first = allowed.findIndex((build) => judgedStack(demands, chosen, build, isStrict, !names.length));
  if (first < 0) return null;
  if (!names.length) return judgedStack(demands, chosen, allowed[first], isStrict, true);
  const left = allowed.slice(first);
  for (const each of inOrderBeside(names[0], chosen)) {
    const more = () => distinct([...wanted, ...Object.keys(each.requires).filter(isWorthAPin)]);
    const found =
      isOpen(each, left) &&
      searchFrom(demands, more(), [...chosen, each], left.filter(suitsBuild(isStrict)(each)), isStrict);
    if (found) return found;
  }
  return null;
}

const compatibilityOfPins = remembered((question) => compatibilityOf(...JSON.parse(question)));

function judgedStack({ python }, chosen, build, isStrict, isWhole) {
  const pins = withBuilds(build, chosen);
  const pythons = pythonsFor(pins);
  if (!pythons.length || (python && !pythons.includes(python))) return null;
  const compatibility = compatibilityOfPins(JSON.stringify([pins, { readsNames: isWhole }]));
  if (["broken", "uninstallable", isStrict && "partly"].includes(compatibility.status)) return null;
  const gap = (each) => Math.abs(numbersOf(each)[1] - data.grid.usualPython);
  return {
    build,
    chosen,
    pins,
    pythons,
    compatibility,
    python: python || pythons.toSorted((one, other) => gap(one) - gap(other))[0],
  };
}

// Whether pip may take a release that does not fit, when another package requires it.
const isWorthAPin = (name) =>
  ([...data.extensions, ...CORE].includes(name) || judgedCells(name).length > 0) &&
  !["torch", "triton"].includes(name) &&
  releasesOf(name).length > 0;
const goTogether = (one, other) =>
  allows(one.requires[other.name] ?? "", other.version) && allows(other.requires[one.name] ?? "", one.version);
const daysAfter = (first, second) => (Date.parse(second.date) - Date.parse(first.date)) / A_DAY || 0;
// Whether it comes from PyTorch's index too. Old torchaudio has one wheel for every CUDA.
const followsTheBuild = ({ name, cuda }, build) =>
  !build.is_on_pypi && (name === "torchvision" || (data.grid.family.includes(name) && Boolean(cuda)));

function withBuilds(build, chosen) {
  const suffix = build.is_on_pypi ? "" : `+cu${build.cuda.replace(".", "")}`;
  const others = chosen.map((each) => [each.name, each.version + (followsTheBuild(each, build) ? suffix : "")]);
  return Object.fromEntries([["torch", build.version + suffix], ...others]);
}

// Beside an old release that requires the package, those of its own time come first.
function inOrderBeside(name, chosen) {
  const askers = chosen.filter((each) => name in each.requires && !data.extensions.includes(name));
  const [then = "9"] = present(askers.map((each) => each !== candidatesOf(each.name)[0] && each.date)).sort();
  const later = candidatesOf(name).filter((each) => each.date > then);
  return [...candidatesOf(name).filter((each) => each.date <= then), ...later.toReversed()];
}

export function hasOwnKernels({ kernels }, gpu, isStrict) {
  if (kernels && !kernels.architectures) return !isStrict;
  return !kernels || !gpu || kernelsFor(kernels.architectures, gpu).length > 0;
}

const suitsBuild = remembered((isStrict) =>
  remembered((own) =>
    remembered((build) => {
      const versions = withBuilds(build, [own]);
      if (!releaseOf(own.name, own.version)) return true;
      if (conflictsAmong(versions).length) return false;
      // It may still compile against this torch.
      const isSound = isTorchKnown(own, versions)
        ? !(isStrict && isDoubtful(own, build))
        : own.prebuilt_for.length > 0 && !isStrict;
      return isSound && hasItsCuda(own, build);
    }),
  ),
);

// Whether its makers disown this torch, or had moved on to another release by its time.
function isDoubtful(own, build) {
  if (own.is_inferred && own.requires.torch === "") return true; // It is compiled against a torch that could not be told.
  const isOutdated = data.extensions.includes(own.name) && own !== candidatesOf(own.name)[0];
  if (isOutdated && own.wheels.length && !data.grid.family.includes(own.name))
    return (
      daysAfter(own, releaseOf("torch", build.version)) > data.grid.daysApart && !own.requires.torch?.includes("==")
    );
  return !allows(own.optional.torch ?? "", build.version);
}

// Whether there is a wheel of a release that loads beside this build's CUDA.
function hasItsCuda(own, build) {
  if (followsTheBuild(own, build))
    return releasesOf("torch")
      .filter((torch) => Math.abs(daysAfter(own, torch)) <= data.grid.daysApart)
      .some((torch) => buildsOfTorch(torch.version).some((each) => each.cuda === build.cuda));
  const ofPypi = own.wheels.length > 0 && own.kernels?.architectures && releaseOf("torch", build.version).cuda;
  const cuda = own.cuda || own.kernels?.cuda || ofPypi;
  return !cuda || cuda === "cpu" || majorOf(cuda) === majorOf(build.cuda);
}

// The releases that have no wheel on PyPI, and that need torch to be there first.
export const compiledIn = ({ chosen }) =>
  chosen.filter((each) => data.extensions.includes(each.name) && !each.wheels.length).map((each) => each.name);

export const pipInstall = (words, usesUv) =>
  [
    usesUv ? "uv pip install" : "pip install",
    ...words.map((word) => (/^[\w.=+:/-]+$/.test(word) ? word : `"${word}"`)),
  ].join(" ");

export const indexOptionsFor = (cuda, usesUv) =>
  data.grid.indexOptions[Number(Boolean(usesUv))].map((word) =>
    word.replace("cu000", cuda.replace(/^(\d+)\./, "cu$1")),
  );

export function installCommand(stack, usesUv) {
  const { build, pins, compatibility } = stack;
  const { family, buildTools, sources } = data.grid;
  const compiled = compiledIn(stack);
  const pinOf = (name) => `${name}==${pins[name]}`;
  const names = Object.keys(pins)
    .sort()
    .sort((one, other) => family.includes(other) - family.includes(one));
  const first = [
    ...names.filter((name) => !compiled.includes(name)).map(pinOf),
    ...compatibility.extraPins,
    ...(compiled.length ? buildTools : []),
    ...(build.is_on_pypi ? [] : indexOptionsFor(build.cuda, usesUv)),
  ];
  const then = ["--no-build-isolation", ...compiled.map((name) => sources[name] ?? pinOf(name))];
  return (compiled.length ? [first, then] : [first]).map((words) => pipInstall(words, usesUv)).join(" && ");
}

// Of demands that no stack meets, the fewest that conflict.
export function clashAmong({ packages, ...others }) {
  const together = (some) => ({
    ...Object.fromEntries(some.filter(([key]) => key !== "package")),
    packages: some.filter(([key]) => key === "package").map(([, name]) => name),
  });
  let kept = [...Object.entries(others).filter(([, value]) => value), ...packages.map((name) => ["package", name])];
  for (const each of kept.toReversed()) {
    const rest = kept.filter((other) => other !== each);
    if (!bestStack(together(rest))) kept = rest;
  }
  return kept;
}
