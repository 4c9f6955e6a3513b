// What each release needs. The rules are those of releases/builds/index.py, and a test holds both to the same answers.

import { data, heldBy, isConda, realColumns, remembered } from "./data.js";
import { present } from "./elements.js";
import { buildNamedIn } from "./pasted.js";
import { compareVersions, isSame, minorOf, numbersOf, satisfies } from "./versions.js";

export const indexedPackages = Object.keys(data.indexedReleases ?? {});
export const releasesOf = remembered((name) =>
  (indexedPackages.includes(name) ? data.indexedReleases[name] : []).map(([version, needs, date]) => ({
    name,
    version,
    date,
    wheels: [],
    requires: {},
    only_on: {},
    optional: {},
    cudas: [],
    prebuilt_for: [],
    ...data.needs[needs],
  })),
);
const releasesByVersion = remembered((name) =>
  remembered((version) => releasesOf(name).find((each) => isSame(name, each.version, version))),
);
// A suffix such as +cu118 is ignored, but a vendor's 2.1.0a0 is no release.
export const releaseOf = (name, version = "") => releasesByVersion(name)(version);
export const buildsOfTorch = remembered((version) =>
  (data.torchBuilds ?? []).filter((each) => isSame("torch", each.version, version)),
);
export const majorOf = (version) => numbersOf(version)[0];

// The needs that these versions leave unmet. None found is no proof.
export const conflictsAmong = (versions) =>
  present(Object.entries(versions).map(([name, version]) => releaseOf(name, version))).flatMap((each) =>
    unmetNeeds(each, versions),
  );
export const conflictInWords = ({ name, version, needs, specifier, has }) =>
  `${name} ${version} needs ${needs}${specifier}, not ${has}`;

export function unmetNeeds(found, versions) {
  const [python, cuda] = [minorOf(versions.python ?? ""), cudaOfTorch(versions)];
  const ofPackages = Object.entries(found.requires)
    .filter(([name, specifier]) => name in versions && !satisfies(specifier, versions[name]))
    .filter(([name]) => !python || (found.only_on[name] ?? [python]).includes(python))
    .map(([name, specifier]) => [name, specifier, versions[name]]);
  return [
    ["python", python && pythonNeeded(found, python), python],
    ...ofPackages,
    ["cuda", cuda && cudaNeeded(found, versions, cuda), cuda],
  ]
    .filter(([, specifier]) => specifier)
    .map(([needs, specifier, has]) => ({ name: found.name, version: found.version, needs, specifier, has }));
}

function pythonNeeded({ wheels, requires_python: declared = "" }, python) {
  if (wheels.includes(python)) return null;
  if (![".0", ".99"].some((patch) => satisfies(declared, python + patch))) return declared;
  if (!wheels.length) return null;
  const [oldest, open] = [minorOf(wheels[0]), wheels.find((wheel) => wheel.endsWith("+"))];
  if (open) return compareVersions("python", python, open) >= 0 ? null : `>=${oldest}`;
  const minors = wheels.map((wheel) => numbersOf(wheel)[1]);
  const gaps = [...Array(minors.at(-1)).keys()].filter((each) => each > minors[0] && !minors.includes(each));
  return [`>=${oldest}`, ...gaps.map((each) => `!=3.${each}.*`), `<3.${minors.at(-1) + 1}`].join();
}

export function cudaNeeded(found, versions, cuda) {
  const majors = found.cudas.map(majorOf);
  if (majors.length && !majors.includes(majorOf(cuda))) return `>=${majors[0]},<${majors.at(-1) + 1}`;
  const compared = (version) =>
    numbersOf(version)
      .slice(0, found.cuda_numbers ?? 0)
      .join(".");
  const own = ownCuda(found, versions);
  return own && compared(own) !== compared(cuda) ? `==${compared(own)}.*` : null;
}

// Where a CUDA is asked for, a plain version may stand for that build on PyTorch's index.
export function ownCuda(found, versions) {
  const isAskedFor = versions.cuda || buildNamedIn(versions.torch ?? "");
  const own = buildNamedIn(versions[found.name]) ?? (isAskedFor ? null : found.cuda);
  return own && numbersOf(own).length ? own : null;
}

export function cudaOfTorch({ torch = "", cuda }) {
  const ofPypi = !torch.includes("+") && releaseOf("torch", torch)?.cuda;
  return minorOf(cuda || buildNamedIn(torch) || ofPypi || "");
}

// conda-forge builds pairs that pip refuses, such as torch 2.7.1 with torchvision 0.24.0.
export const isBuiltByConda = ({ name, version, needs, has }) =>
  realColumns.some(
    (column) =>
      isConda(column) &&
      [
        [name, version],
        [needs, has],
      ].every(([each, given]) => !compareVersions(each, heldBy(column)[each] ?? "", given)),
  );

// The versions, with the fact that names the wheels among them that were built for another minor release of torch.
export function withMismatches(versions) {
  const isMismatched = (name) => {
    const needed = releaseOf(name, versions[name])?.requires.torch;
    const patches = releasesOf("torch").filter((each) => minorOf(each.version) === minorOf(versions.torch));
    const conflict = { name, version: versions[name], needs: "torch", has: versions.torch };
    const fits = [versions.torch, ...patches.map((each) => each.version)].some((each) => satisfies(needed ?? "", each));
    return !fits && !isBuiltByConda(conflict);
  };
  const mismatched = versions.torch && ["torchvision", "torchaudio"].filter(isMismatched).join(" ");
  return mismatched ? { ...versions, mismatched } : versions;
}

// The newest torchvision or torchaudio that goes with this torch.
export const partnerOf = (torch, name) =>
  releasesOf(name).findLast(
    (each) =>
      !conflictsAmong({ torch, [name]: each.version }).length && isTorchKnown(each, { torch, [name]: each.version }),
  )?.version;

// The Pythons that these releases are made for, as is some release of all that they need.
export function pythonsFor(versions) {
  const known = present(Object.entries(versions).map(([name, version]) => releaseOf(name, version)));
  return data.grid.pythons.filter((python) => known.every((each) => (each.pythons ?? "").split(" ").includes(python)));
}

// Whether the index can tell if an extension suits the torch among these versions.
export function isTorchKnown(found, versions) {
  const [needed, cuda] = [found.requires.torch, cudaOfTorch(versions)];
  if (!data.extensions.includes(found.name) || (needed && !satisfies(needed, versions.torch))) return true;
  if (!found.wheels.length) return found.prebuilt_for.includes(minorOf(versions.torch));
  if (cuda && cudaNeeded(found, versions, cuda)) return true;
  if (cuda && found.cudas.length && !found.cudas.includes(cuda)) return false;
  if (cuda && majorOf(ownCuda(found, versions) ?? cuda) !== majorOf(cuda)) return false;
  return Boolean(needed || releaseOf("torch", versions.torch)?.requires[found.name]);
}
