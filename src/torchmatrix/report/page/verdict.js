// What the visitor's versions come to, in one line. It reassures only when nothing speaks against them.

import { isAFault } from "./alternatives.js";
import {
  buildsOfTorch,
  conflictInWords,
  conflictsAmong,
  indexedPackages,
  isBuiltByConda,
  releaseOf,
  releasesOf,
  withMismatches,
} from "./builds.js";
import { hasOwnKernels } from "./choosing.js";
import { cellsBySubject, compatibilityOf } from "./compatibility.js";
import { data, distinct, failures, groupBy, heldBy, isConda, realColumns, rowsById, text } from "./data.js";
import {
  anchor,
  asOneList,
  bullets,
  code,
  counted,
  element,
  joined,
  present,
  symbol,
  withAttributes,
} from "./elements.js";
import { gpuDoubt, gpuGap, gpuResultsFor } from "./gpu_results.js";
import { offeredPackages } from "./install.js";
import {
  conditionsOf,
  failingForms,
  GRADES,
  isACircumstance,
  isBeyond,
  isOfTheStack,
  isThisStack,
  judge,
  only,
  pinsThatMatter,
} from "./judging.js";
import { kernelsFinding, ranOn } from "./kernels.js";
import { inFewLines, reasonInWords } from "./measured_pairs.js";
import { broughtBy, HEALTH_LOOKS, healthBadge, MOST_REASONS, reasons } from "./pins.js";
import { failureLink, stackLink, urlOf } from "./route.js";
import {
  CORE,
  compareNumbers,
  compareVersions,
  describe,
  isSame,
  measuredVersions,
  minorOf,
  numbersOf,
} from "./versions.js";

// Each failure by the worst of its forms.
function judgeFailures(versions, hasNoGpu) {
  const order = ({ state, evidence }) =>
    3 * ["fails", "unknown", "passes"].indexOf(state) + Object.keys(GRADES).indexOf(evidence);
  return [...failures.values()].flatMap((failure) => {
    const forms = failingForms(failure).filter((each) => !(hasNoGpu && each.gpus));
    const judged = forms
      .map((form) => ({ failure, form, ...judge(form, versions) }))
      .sort((one, other) => order(one) - order(other));
    return judged[0]?.state === "passes" ? judged.slice(-1) : judged.slice(0, 1);
  });
}

// A package that only the catalogue knows has no checks of its own, so their lack says nothing.
export const judgedAmong = (versions) =>
  only(
    (name) => ["python", "cuda", ...data.neighbours, ...indexedPackages].includes(name) || cellsBySubject.has(name),
    versions,
  );

// The packages that bring kernels of their own, and none for this GPU.
const withoutKernels = (versions, capability) =>
  Object.keys(versions).filter(
    (name) => name !== "torch" && !hasOwnKernels(releaseOf(name, versions[name]) ?? {}, capability, false),
  );

// All that is known of them. `gpu` is a compute capability or "none", and `unread` names pins that were not understood.
export function assess(versions, { gpu, driver, unread = [] } = {}) {
  const capability = gpu !== "none" && gpu;
  // A package that nothing given brings is taken to be absent.
  const held = broughtBy(Object.keys(versions));
  const isThere = (form) => (form.record?.needs ?? []).every((name) => held.includes(name));
  const judged = groupBy(judgeFailures(withMismatches(versions), gpu === "none"), (each) =>
    each.state === "fails" && isOfTheStack(each.failure, versions)
      ? "broken"
      : each.state === "unknown" && !isThere(each.form)
        ? "absent"
        : each.state,
  );
  const [broken, fails, unknown, absent, passes] = ["broken", "fails", "unknown", "absent", "passes"].map(
    (state) => judged.get(state) ?? [],
  );
  const measuredWith = (given) =>
    realColumns.filter(
      (column) =>
        given.torch &&
        (!isConda(column) || "detectron2" in given) &&
        isThisStack(
          heldBy(column),
          given,
          Object.keys(given).filter((name) => !isACircumstance(name)),
        ),
    );
  return {
    ...{ versions, capability, driver, unread, broken, fails, unknown, absent, passes },
    kernelless: withoutKernels(versions, capability),
    conflicts: conflictsAmong(versions),
    together: data.grid && versions.torch ? compatibilityOf(judgedAmong(versions)) : { reasons: [], extraPins: [] },
    kernels: (capability || driver) && gpu !== "none" && versions.torch && kernelsFinding(versions, capability, driver),
    same: measuredWith(versions),
    alike: measuredWith(only((name) => CORE.includes(name), versions)),
  };
}

// Whether a stack that was measured broken is so for someone who has only these packages.
export const isBrokenFor = ({ standing, brokenFor }, versions) =>
  standing === "broken" &&
  (!brokenFor.length || brokenFor.some((name) => broughtBy(Object.keys(versions)).includes(name)));

// Some checks of a package fail and its core works, and no other failure of the stack is expected.
const isOnlyPartly = ({ status, reasons: own }, broken) =>
  status === "partly" &&
  broken.every(
    ({ failure }) =>
      !data.kindsOfTheStack.includes(failure.kind) ||
      own.some((each) => (each.cause ?? each.failure)?.id === failure.id),
  );

// A stack's failures may be those of a package that is not given, or is given in another version.
const isSpared = (column, ...groups) =>
  column.because.length > 0 &&
  column.because.every((number) => groups.flat().some((each) => each.failure === rowsById.get(text(number))?.failure));

function whyBroken({ versions, conflicts, together, kernels, kernelless, broken, unknown, absent, passes, same }) {
  if (conflicts.some((each) => each.needs !== "cuda" && !isBuiltByConda(each)))
    return "This stack cannot be installed.";
  if (conflicts.some((each) => each.needs === "cuda"))
    return "This stack is broken: its builds are for different CUDAs.";
  const [worst] = together.reasons.filter((each) => !each.conflict);
  if (worst?.status === "uninstallable") return "This stack cannot be installed.";
  if (worst?.status === "broken" && !worst.failure)
    return `This stack is broken for ${worst.cell?.subject ?? worst.about}.`;
  if (broken.length && !isOnlyPartly(together, broken)) {
    const stopped = distinct(broken.flatMap(({ form }) => form.record?.stops ?? ["torch"]));
    const own = stopped.filter((name) => name in versions);
    return stopped.includes("torch")
      ? "This stack is broken."
      : `This stack is broken for ${asOneList(own.length ? own : stopped)}.`;
  }
  if (kernels?.isBroken) return "This build of torch cannot use your GPU.";
  if (kernelless.length) return `${asOneList(kernelless)} cannot use your GPU.`;
  // A fault of conda-forge's build need not be one of a build from source.
  const isSurelyBroken = (column) =>
    isBrokenFor(column, versions) && !isConda(column) && !isSpared(column, unknown, absent, passes);
  if (together.status !== "partly" && same.length && same.every(isSurelyBroken))
    return "Every measured stack with these versions is broken.";
  return "";
}

// Failures of the stack that a version which is not given would decide.
function doubtsAmong({ unknown, versions }) {
  const isParty = (form) => !form.record || pinsThatMatter(form).some((name) => name in versions);
  return unknown.filter(({ failure, form }) => isOfTheStack(failure, versions) && isParty(form));
}

function whyUnknownVersion(name, versions) {
  const [version, oldest] = [versions[name], measuredVersions(name)[0]];
  if (name === "cuda") {
    const built = buildsOfTorch(versions.torch ?? "").map((each) => each.cuda);
    const isKnown = !numbersOf(version).length || !built.length || built.includes(minorOf(version));
    return !isKnown && `PyTorch published torch ${versions.torch} only for CUDA ${asOneList(built)}`;
  }
  // Of other packages, the grid or each failure says what was not measured.
  if (![...CORE, "python", ...data.neighbours].includes(name)) return false;
  if (cellsBySubject.get(name)?.some((cell) => cell.status !== "not run" && isSame(name, cell.pins[name], version)))
    return false;
  if (isBeyond(name, versions)) return `${name} ${version} is newer than any measured`;
  if (oldest && compareVersions(name, version, oldest) < 0) return `${name} ${version} is older than any measured`;
  const isListed = releaseOf(name, version) || measuredVersions(name).some((each) => isSame(name, each, version));
  return releasesOf(name).length > 0 && !isListed && `${name} ${version} is not a release that this page knows`;
}

function whyInDoubt(found) {
  const { versions, conflicts, together, unread, same, alike, absent, passes } = found;
  const [unseen] = present(Object.keys(versions).map((name) => whyUnknownVersion(name, versions)));
  const doubts = doubtsAmong(found);
  const lacking = distinct([...(versions.torch ? [] : ["torch"]), ...doubts.flatMap((each) => each.missing ?? [])]);
  const isStillBroken = (column) => isBrokenFor(column, versions) && !isSpared(column, absent, passes);
  if (conflicts.length) return "pip cannot install these versions together. Only conda-forge's builds of them fit.";
  if (together.status === "partly") return "This stack works only in part.";
  if (unseen) return `Cannot tell: ${unseen}.`;
  if (unread.length) return `Cannot tell: what was pasted about ${asOneList(unread)} was not read.`;
  if (lacking.length && together.status === "works")
    return `These versions can work, but only with the right ${asOneList(lacking)}.`;
  if (lacking.length) return `Cannot tell whether it works as installed: that depends on ${asOneList(lacking)}.`;
  const nearest = same.length ? same : alike;
  if (nearest.length && nearest.every(isStillBroken))
    return `Cannot tell: ${nearest[0].name}, which has the same torch, was measured broken.`;
  if (doubts.length || (same.length && same.every((column) => column.standing === "unknown")))
    return "Cannot tell whether it works as installed.";
  return "";
}

export function outcomeOf(found) {
  const { versions, capability, kernels, together, same } = found;
  const [broken, doubt] = [whyBroken(found), gpuDoubt(found) || whyInDoubt(found)];
  if (broken || doubt) return { look: HEALTH_LOOKS[broken ? "broken" : "unknown"], title: broken || doubt };
  if (kernels && !kernels.isFine)
    return { look: HEALTH_LOOKS.unknown, title: "Cannot tell whether this build can use your GPU." };
  const fine = "No known failure is expected to break it as installed";
  const isSeenToWork = together.status === "works" || same.some((column) => column.standing !== "unknown");
  if (["rocm", "xpu"].includes(versions.cuda) && !same.length)
    return { look: HEALTH_LOOKS.unknown, title: `${fine}, but no ${versions.cuda} build was measured.` };
  if (!isSeenToWork)
    return {
      look: HEALTH_LOOKS.unknown,
      title: "This stack was not measured, so it may fail in a way that is not known.",
    };
  if (capability && !same.some((column) => ranOn(column, capability)))
    return { look: HEALTH_LOOKS.unknown, title: `${fine}, but ${gpuGap(found)}.` };
  return { title: `${fine}.` };
}

// One line for each version that is not given: the pin that avoids its failures, or else where they happen.
function doubtsInWords(doubts) {
  const byName = groupBy(doubts, ({ missing = [] }) => missing[0]);
  return [...byName].map(([name, own]) => {
    const bound = (pin) => numbersOf(pin.replace(/^\D+/, ""));
    const pins = own.flatMap(({ failure }) => failure.move).filter((pin) => pin.startsWith(`${name}<`));
    const [strictest] = pins.sort((one, other) => compareNumbers(bound(one), bound(other)));
    const where = own.flatMap(({ form }) => conditionsOf(form)).filter((each) => name in each);
    const lead = strictest
      ? [code(strictest), " avoids: "]
      : where.length > 0 && `With ${describe(where.map((each) => only((key) => key === name, each)))}: `;
    return [
      lead,
      joined(
        own.map(({ failure }) => failureLink(failure)),
        "; ",
      ),
    ];
  });
}

// What speaks against the versions. What passed is told only if nothing is broken.
function groundsOf(found, isBroken) {
  const { versions, conflicts, together, kernelless, broken, same } = found;
  const told = together.reasons.filter((each) => !each.conflict && !each.failure && (isAFault(each) || !isBroken));
  const untold = broken.filter(({ failure }) => !told.some((each) => each.cause?.id === failure.id));
  const faults = [
    ...conflicts.map((each) => `${conflictInWords(each)}.`),
    ...told.filter(isAFault).map(reasonInWords),
    ...untold.slice(0, MOST_REASONS).map(({ failure }) => failureLink(failure)),
    ...kernelless.map(
      (name) =>
        `${name} ${versions[name]} has kernels only for ${releaseOf(name, versions[name]).kernels.architectures}.`,
    ),
  ];
  if (isBroken) return faults.length || found.kernels?.isBroken ? faults : same.map((column) => reasons(column));
  const doubts = versions.torch ? doubtsInWords(doubtsAmong(found)) : [];
  // The grid's lack of a cell is no news where the whole catalogue was run.
  const others = told.filter((each) => !isAFault(each) && !(each.status === "unknown" && same.length));
  return [...faults, ...doubts, ...inFewLines(others)];
}

// `typed` has the versions as they were given, of which some may be ranges.
export function verdictCard(found, typed) {
  const { versions, together, kernels, kernelless, fails, same } = found;
  const wanted = Object.keys(versions).filter((name) => data.grid && offeredPackages().includes(name));
  const instead = { gpu: found.capability, driver: found.driver, with: wanted.join(" ") };
  const { look, title } = outcomeOf(found);
  const grounds = groundsOf(found, look === HEALTH_LOOKS.broken);
  const taken = Object.keys(typed).filter((name) => typed[name] !== versions[name]);
  return withAttributes(
    element(
      look ? `div.outcome.${look.tone}` : "div.outcome",
      element("h2", look && [symbol(look.symbol), " "], title),
      taken.length > 0 &&
        element(
          "p",
          `Taking the newest that your pins allow: ${taken.map((name) => `${name} ${versions[name]}`).join(", ")}.`,
        ),
      grounds.length > 0 && bullets(grounds),
      together.extraPins.length > 0 &&
        look !== HEALTH_LOOKS.broken &&
        element("p", `To install it today, add ${look ? "at least " : ""}`, joined(together.extraPins.map(code)), "."),
      kernels &&
        element(
          "p",
          element("b", "GPU: "),
          kernels.said,
          (kernels.isBroken || kernelless.length > 0) &&
            data.grid && [" ", anchor(urlOf("install", instead), "What to install instead")],
        ),
      gpuResultsFor(found),
      fails.length > 0 &&
        look !== HEALTH_LOOKS.broken &&
        element(
          "p",
          `${counted(fails.length, "known failure")} below can still break code that uses a changed feature.`,
        ),
      same.length > 0 &&
        element(
          "p",
          "Measured with these versions: ",
          joined(same.slice(0, MOST_REASONS).map((column) => [stackLink(column), " ", healthBadge(column)])),
          same.length > MOST_REASONS && ` and ${same.length - MOST_REASONS} more`,
        ),
    ),
    { role: "status" },
  );
}
