// What the visitor's versions come to, in one line. It reassures only when nothing speaks against them.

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
import {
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
import { reasonInWords } from "./measured_pairs.js";
import { broughtBy, HEALTH_LOOKS, healthBadge, MOST_REASONS } from "./pins.js";
import { stackLink, urlOf } from "./route.js";
import { CORE, compareVersions, isSame, measuredVersions, minorOf, numbersOf } from "./versions.js";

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
const isJudged = (name) =>
  ["python", "cuda", ...data.neighbours, ...indexedPackages].includes(name) || cellsBySubject.has(name);

// All that is known of them. `gpu` is a compute capability or "none", and `unread` names pins that were not understood.
export function assess(versions, { gpu, driver, unread = [] } = {}) {
  const capability = gpu !== "none" && gpu;
  const judged = groupBy(judgeFailures(withMismatches(versions), gpu === "none"), (each) =>
    each.state === "fails" && isOfTheStack(each.failure, versions) ? "broken" : each.state,
  );
  const [broken, fails, unknown, passes] = ["broken", "fails", "unknown", "passes"].map(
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
    ...{ versions, capability, driver, unread, broken, fails, unknown, passes },
    conflicts: conflictsAmong(versions),
    together: data.grid && versions.torch ? compatibilityOf(only(isJudged, versions)) : { reasons: [], extraPins: [] },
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

function whyBroken({ versions, conflicts, together, kernels, broken, same }) {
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
  if (together.status !== "partly" && same.length && same.every((column) => isBrokenFor(column, versions)))
    return "Every measured stack with these versions is broken.";
  return "";
}

// Failures of the stack that a version which is not given would decide. A package that nothing given brings is taken to be absent.
function doubtsAmong({ unknown, versions }) {
  const held = broughtBy(Object.keys(versions));
  const isParty = (form) => !form.record || pinsThatMatter(form).some((name) => name in versions);
  const isThere = (form) => (form.record?.needs ?? []).every((name) => held.includes(name));
  return unknown.filter(({ failure, form }) => isOfTheStack(failure, versions) && isParty(form) && isThere(form));
}

function whyUnknownVersion(name, versions) {
  const [version, oldest] = [versions[name], measuredVersions(name)[0]];
  if (name === "cuda") {
    const built = buildsOfTorch(versions.torch ?? "").map((each) => each.cuda);
    const isKnown = !numbersOf(version).length || !built.length || built.includes(minorOf(version));
    return !isKnown && `PyTorch published torch ${versions.torch} only for CUDA ${asOneList(built)}`;
  }
  if (isBeyond(name, versions)) return `${name} ${version} is newer than any measured`;
  if (oldest && compareVersions(name, version, oldest) < 0) return `${name} ${version} is older than any measured`;
  const isListed = releaseOf(name, version) || measuredVersions(name).some((each) => isSame(name, each, version));
  return releasesOf(name).length > 0 && !isListed && `${name} ${version} is not a release that this page knows`;
}

function whyInDoubt(found) {
  const { versions, conflicts, together, unread, same, alike, passes } = found;
  const [unseen] = present(Object.keys(versions).map((name) => whyUnknownVersion(name, versions)));
  const doubts = doubtsAmong(found);
  const lacking = distinct([...(versions.torch ? [] : ["torch"]), ...doubts.flatMap((each) => each.missing ?? [])]);
  const isRuledOut = (number) => passes.some((each) => each.failure === rowsById.get(text(number))?.failure);
  const isStillBroken = (column) =>
    isBrokenFor(column, versions) && !(column.because.length && column.because.every(isRuledOut));
  if (conflicts.length) return "pip cannot install these versions together. Only conda-forge's builds of them fit.";
  if (together.status === "partly") return "This stack works only in part.";
  if (unseen) return `Cannot tell: ${unseen}.`;
  if (unread.length) return `Cannot tell: what was pasted about ${asOneList(unread)} was not read.`;
  if (lacking.length) return `Cannot tell whether it works as installed: that depends on ${asOneList(lacking)}.`;
  if (!same.length && alike.length && alike.every(isStillBroken))
    return `Cannot tell: ${alike[0].name}, which has the same torch, was measured broken.`;
  if (doubts.length || (same.length && same.every((column) => column.standing === "unknown")))
    return "Cannot tell whether it works as installed.";
  return "";
}

export function outcomeOf(found) {
  const { capability, kernels, together, same } = found;
  const [broken, doubt] = [whyBroken(found), whyInDoubt(found)];
  if (broken || doubt) return { look: HEALTH_LOOKS[broken ? "broken" : "unknown"], title: broken || doubt };
  if (kernels && !kernels.isFine)
    return { look: HEALTH_LOOKS.unknown, title: "Cannot tell whether this build can use your GPU." };
  const fine = "No known failure is expected to break it as installed";
  const isSeenToWork = together.status === "works" || same.some((column) => column.standing !== "unknown");
  if (!isSeenToWork) return { look: HEALTH_LOOKS.unknown, title: `${fine}, but it was not measured.` };
  if (capability && !same.some((column) => ranOn(column, capability)))
    return { look: HEALTH_LOOKS.unknown, title: `${fine}, but it was not run on such a GPU.` };
  return { title: `${fine}.` };
}

export function verdictCard(found) {
  const { conflicts, together, kernels, fails, unknown, same } = found;
  const told = together.reasons.filter((each) => !each.conflict && !each.failure);
  const { look, title } = outcomeOf(found);
  return withAttributes(
    element(
      look ? `div.outcome.${look.tone}` : "div.outcome",
      element("h2", look && [symbol(look.symbol), " "], title),
      conflicts.length > 0 && bullets(conflicts.map((each) => `${conflictInWords(each)}.`)),
      told.length > 0 && bullets(told.map(reasonInWords)),
      together.extraPins.length > 0 &&
        look !== HEALTH_LOOKS.broken &&
        element("p", "To install it today, add ", joined(together.extraPins.map(code)), "."),
      kernels &&
        element(
          "p",
          element("b", "GPU: "),
          kernels.said,
          kernels.isBroken &&
            data.grid && [
              " ",
              anchor(urlOf("install", { gpu: found.capability, driver: found.driver }), "What to install instead"),
            ],
        ),
      element(
        "p",
        `${counted(fails.length, "known failure")} ${fails.length === 1 ? "affects" : "affect"} only code that uses a changed feature, and ${unknown.length} cannot be decided from these versions.`,
      ),
      element(
        "p",
        same.length
          ? [
              "Measured with these versions: ",
              joined(same.slice(0, MOST_REASONS).map((column) => [stackLink(column), " ", healthBadge(column)])),
              same.length > MOST_REASONS && ` and ${same.length - MOST_REASONS} more`,
            ]
          : "The catalogue was not run on exactly these versions, so they may fail in ways that it lacks.",
      ),
    ),
    { role: "status" },
  );
}
