// From what was typed to releases, and from releases that fail to the nearest that work.
// The rules are those of evidence/pin_lookup.py and nearest_working.py, and a test holds both to the same answers.

import { buildsOfTorch, conflictsAmong, partnerOf, releaseOf } from "./builds.js";
import { candidatesOf, indexOptionsFor, pipInstall } from "./choosing.js";
import { compatibilityOf, isLetPass } from "./compatibility.js";
import { data, distinct } from "./data.js";
import { present } from "./elements.js";
import { only, pinsThatMatter } from "./judging.js";
import { buildNamedIn, RANGE } from "./pasted.js";
import { allows, compareVersions, minorOf, sortedVersions } from "./versions.js";

// 2.4 stands for every 2.4.x, and * for any release. Nothing for one version.
export function rangeIn(name, typed) {
  if (["python", "cuda"].includes(name) || !candidatesOf(name).length) return undefined;
  const [, series] = typed.match(/^(\d+(?:\.\d+)?)(?:\.[*x])?$/) ?? [];
  return series ? `==${series}.*` : typed === "*" ? "" : typed.match(`^${RANGE}$`)?.[0];
}
export const releasesIn = (name, range) =>
  candidatesOf(name)
    .map((each) => each.version)
    .filter((version) => allows(range, version));

// Each range as the release that pip would take, which is the newest that goes with the others. One that holds no release stays as it is.
export function settled(typed) {
  const versions = only((name) => rangeIn(name, typed[name]) === undefined, typed);
  const open = Object.keys(typed).filter((name) => !(name in versions));
  for (const name of open.sort((one, other) => (other === "torch") - (one === "torch"))) {
    const allowed = releasesIn(name, rangeIn(name, typed[name]));
    const fitting = allowed.find((version) => conflictsAmong({ ...versions, [name]: version }).every(isLetPass));
    versions[name] = fitting ?? allowed[0] ?? typed[name];
  }
  return Object.fromEntries(Object.keys(typed).map((name) => [name, versions[name]]));
}

export const isAFault = ({ status }) => !["works", "unknown"].includes(status);

function involvedIn({ cell, conflict, failure, about }, versions) {
  if (cell) return Object.keys(cell.pins);
  if (conflict) return [conflict.name, conflict.needs];
  if (failure) return [about, ...pinsThatMatter(failure)];
  return about ? [about, "torch", "transformers"] : Object.keys(versions);
}

// For each package that may be at fault, the smallest move that works, or else that is not known to fail. torch's is last.
export function workingAlternatives(versions, isAccepted = () => true) {
  const faults = compatibilityOf(versions).reasons.filter(isAFault);
  const involved = distinct(faults.flatMap((each) => involvedIn(each, versions)));
  const names = involved
    .filter((name) => name in versions && !["python", "cuda"].includes(name))
    .sort()
    .sort((one, other) => (one === "torch") - (other === "torch"));
  const partners = data.grid.family.slice(1).filter((name) => name in versions && !involved.includes(name));
  const nearest = (name, wanted) => {
    for (const version of nearestFirst(name, versions[name])) {
      const along = name === "torch" ? partners.map((each) => [each, partnerOf(version, each) ?? versions[each]]) : [];
      const moved = { [name]: version, ...Object.fromEntries(along) };
      const pins = withABuildThatExists({ ...versions, ...moved });
      const there = compatibilityOf(pins);
      if (there.status === wanted && isAccepted(pins)) return { ...there, moved, pins };
    }
    return null;
  };
  const ways = present(names.map((name) => nearest(name, "works")));
  return ways.length ? ways : present(names.map((name) => nearest(name, "unknown")));
}

// A torch that was never built for the CUDA that is asked for comes from PyPI.
export function withABuildThatExists({ cuda, ...pins }) {
  const exists = cuda === "cpu" || buildsOfTorch(pins.torch).some((each) => each.cuda === minorOf(cuda ?? ""));
  return exists ? { ...pins, cuda } : pins;
}

// By how many minors away they are, and then the newest first. Of another minor only the last patch counts, but for torch.
function nearestFirst(name, version) {
  const every = releasesIn(name, "");
  const minors = sortedVersions(name, [...every, version].map(minorOf));
  const steps = (other) =>
    2 * Math.abs(minors.indexOf(minorOf(other)) - minors.indexOf(minorOf(version))) +
    (compareVersions(name, other, version) < 0);
  const counts = (each, index) =>
    name === "torch" || minorOf(each) === minorOf(version) || minorOf(each) !== minorOf(every[index - 1] ?? "");
  return every.filter((each, index) => each !== version && counts(each, index)).sort((a, b) => steps(a) - steps(b));
}

// A package that is not on PyPI needs torch to be there first.
export function commandFor({ python: _, cuda: asked, ...pins }, extraPins = []) {
  const { sources, buildTools, family } = data.grid;
  const wanted = asked ?? buildNamedIn(pins.torch ?? "");
  const cuda = minorOf(wanted ?? "") || wanted;
  const isPypis = !cuda || (releaseOf("torch", pins.torch)?.cuda === cuda && !pins.torch.includes("+"));
  const suffix = isPypis ? "" : `+${cuda.replace(/^(\d+)\./, "cu$1")}`;
  const built = present(Object.keys(pins).map((name) => sources[name]));
  // detectron2 imports torchvision, and does not require it.
  if (built.length) pins.torchvision ??= partnerOf(pins.torch, "torchvision");
  const words = Object.keys(pins)
    .filter((name) => pins[name] && !sources[name])
    .sort((one, other) => (other === "torch") - (one === "torch"))
    .map((name) => `${name}==${pins[name].split("+")[0]}${family.includes(name) ? suffix : ""}`);
  const first = distinct([...words, ...extraPins, ...(built.length ? buildTools : [])]);
  const steps = [
    [...first, ...(isPypis ? [] : indexOptionsFor(cuda))],
    built.length && ["--no-build-isolation", ...built],
  ];
  return present(steps.map((each) => each && pipInstall(each))).join(" && ");
}
