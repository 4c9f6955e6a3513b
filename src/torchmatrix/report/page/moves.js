// The line that installs other versions, fitted to a log's. The rules are those of explain/moves.py.

import { buildsOfTorch, majorOf, partnerOf, releaseOf, releasesOf, unmetNeeds } from "./builds.js";
import { pipInstall } from "./choosing.js";
import { data, distinct } from "./data.js";
import { present } from "./elements.js";
import { allows, compareVersions, contains, minorOf } from "./versions.js";

export const isOfTorchsFamily = (name) => data.logs.family.includes(name);
const pipFor = (log, ...words) => pipInstall(present(words), log.usesUv);
const versionsOf = (name) => releasesOf(name).map((each) => each.version);

// Those of a package's releases that install on the log's Python, as far as is known.
export const installableOn = ({ versions: { python } }, name, among) =>
  among.filter((each) => !(python && releaseOf(name, each) && unmetNeeds(releaseOf(name, each), { python }).length));

// A folder's name does not show that PyPI's package of that name is the one that is meant.
export const isOnPypi = (name) => data.logs.onPypi.includes(name) || releasesOf(name).length > 0;

export function upgradeLine(log, ...names) {
  if (!names.every(isOnPypi))
    return `Upgrade ${names.join(" and ")} from where you installed ${names[1] ? "them" : "it"}.`;
  return pipFor(log, "--upgrade", distinct([...names, ...(names.some(isOfTorchsFamily) ? data.logs.family : [])]));
}

export function reinstallLine(log, name) {
  const version = log.released[name];
  if (!isOfTorchsFamily(name))
    return pipFor(log, "--force-reinstall", version ? ["--no-deps", `${name}==${version}`] : ["--no-cache-dir", name]);
  const torch = releaseOf("torch", log.released.torch)?.version;
  return torch ? torchLine(log, { torch }, "--force-reinstall") : pipFor(log, "--force-reinstall", data.logs.family);
}

// The release of an extension that goes with the log's torch. Nothing if that is not known.
export function partnerLine(log, name) {
  const torch = releaseOf("torch", log.released.torch)?.version;
  const version = torch && partnerOf(torch, name);
  const isThere = version === log.versions[name];
  const words = isThere
    ? ["--force-reinstall", "--no-deps", `${name}==${version}`]
    : [`${name}==${version}`, `torch==${torch}`];
  return version && pipFor(log, words, indexFor(log, torch));
}

// The smallest move into a range. Nothing if no release in it installs on the log's Python.
// pip does nothing about a range that is met. If it `mayBeMet`, the line takes its newest.
export function moveLine(log, name, range, mayBeMet) {
  if (name === "python") return `Make a new environment with Python ${range}, and install into that.`;
  const [given, inRange] = [log.versions[name], versionsOf(name).filter((each) => allows(range, each))];
  const allowed = installableOn(log, name, inRange);
  if (!allowed.length && (inRange.length || isOfTorchsFamily(name))) return null;
  if (!isOfTorchsFamily(name)) {
    // pip takes the newest release in a range, and a new major release breaks other things.
    const isCapped = /^>=?[\w.]+$/.test(range) && allowed.length && majorOf(allowed.at(-1)) > majorOf(allowed[0]);
    const cap = isCapped ? `,<${majorOf(allowed[0]) + 1}` : "";
    return pipFor(log, mayBeMet && (!given || allows(range, given)) && "--upgrade", name + range + cap);
  }
  const isUpward = range.startsWith(">") && inRange.at(-1) === versionsOf(name).at(-1);
  const near = given
    ? (allowed.findLast((each) => compareVersions(name, each, given) < 0) ?? allowed[0])
    : allowed.at(isUpward ? 0 : -1);
  const chosen = allowed.includes(given) ? given : allowed.findLast((each) => minorOf(each) === minorOf(near));
  const needed = releaseOf(name, chosen).requires.torch;
  const torch = name === "torch" ? chosen : needed && versionsOf("torch").findLast((each) => allows(needed, each));
  return torch ? torchLine(log, { torch, [name]: chosen }) : pipFor(log, `${name}==${chosen}`);
}

// One torch with its partners, in a build that stays as near to the log's as it can.
function torchLine(log, pins, option) {
  const { python = "3.9", numpy = "" } = log.versions;
  const words = data.logs.family.map((name) => [name, pins[name] ?? partnerOf(pins.torch, name)]);
  const named = words.filter(([, version]) => version).map((each) => each.join("=="));
  if (log.otherBuild?.startsWith("rocm"))
    return `Install ${named.join(" ")} from PyTorch's ROCm index for that release.`;
  // A torch built for numpy 1 does not say so, and pip would give it numpy 2.
  const holdsNumpy =
    contains(log.isWindows ? "<2.4.1" : "<2.3", pins.torch) &&
    contains(">=3.9", python) &&
    (option || !numpy.startsWith("1."));
  return pipFor(log, option, named, indexFor(log, pins.torch), holdsNumpy && "numpy<2");
}

// Nothing where PyPI's build is the one. Its wheels for Windows have no CUDA.
export function indexFor({ versions, otherBuild, isWindows }, torch) {
  const [wanted, builds] = [minorOf(versions.cuda ?? ""), buildsOfTorch(torch)];
  const onPypi = builds.find((each) => each.is_on_pypi);
  const alike = builds.filter((each) => majorOf(each.cuda) === majorOf(wanted));
  const build =
    alike.find((each) => each.cuda === wanted) ?? (alike.includes(onPypi) ? onPypi : (alike.at(-1) ?? onPypi));
  const tag = otherBuild ?? (build && (isWindows || build !== onPypi) && `cu${build.cuda.replace(".", "")}`);
  return tag && ["--index-url", `${data.logs.pytorchIndex}/${tag}`];
}
