// The causes of a log's error: known failures, missing names, other kinds of message, and versions that do not go together.
// A cause has a `title`, its `line`, `fixes` with the best first, and `otherCauses`, without which it is certain.

import { commandFor, isAFault, withABuildThatExists, workingAlternatives } from "./alternatives.js";
import { buildsOfTorch, majorOf, releaseOf, releasesOf } from "./builds.js";
import { compatibilityOf, nameInPin } from "./compatibility.js";
import { data, distinct, failures, groupBy, inflate, remembered } from "./data.js";
import { present } from "./elements.js";
import { isTested } from "./failures.js";
import { failingForms, judge, only, pinsThatMatter } from "./judging.js";
import {
  askerAmong,
  compiled,
  everywhere,
  framesOf,
  isRaised,
  lineAt,
  logPattern,
  packageAt,
  packageNamed,
  readLog,
} from "./logs.js";
import { missingNameCause } from "./missing_names.js";
import { indexFor, isOfTorchsFamily, isOnPypi, moveLine, partnerLine, reinstallLine, upgradeLine } from "./moves.js";
import { cudaSpelled, RANGE } from "./pasted.js";
import { judgedAmong } from "./verdict.js";
import { allows, canonical, compareVersions } from "./versions.js";

const MOST_CAUSES = 3;
const MOST_DIAGNOSED = 20;
const errorAnswers = remembered(() => inflate(data.errors));

// `causes` are of the error that ended the job, and `others` of anything else in the log.
export async function explanationOf(pasted) {
  const log = readLog(pasted);
  const { fatal, isOne, atTheRoot } = log;
  const hits = log.passages.flatMap((passage) => hitsIn(passage).map((hit) => judgedHit(hit, log)));
  const said = [...atTheRoot, ...log.passages.filter((each) => !atTheRoot.includes(each)).toReversed()];
  const diagnoses = data.errors
    ? await Promise.all(said.slice(0, MOST_DIAGNOSED).map((each) => diagnosesOf(each, log)))
    : [];
  const recorded = hits.filter((each) => !each.whyNot);
  const all = together(recorded, diagnoses.flat());
  const isRoot = ({ passage, line }) => atTheRoot.includes(passage) && (!isOne || isRaised(passage, line));
  const specific = all.filter((each) => !each.isLastResort);
  const own = specific.some(isRoot) ? specific.filter(isRoot) : all.filter(isRoot).slice(0, 1);
  const clash = data.grid && !own.some((each) => each.found || !each.otherCauses.length) && clashIn(log);
  // Versions that do not go together explain no lack of memory or disk.
  const isToBlame =
    clash &&
    (own.length > 0 || !fatal || /^(Import|ModuleNotFound|Attribute|Type|Name|Key)Error/.test(fatal.error.text));
  const once = (some) => [...groupBy(some, (each) => each.title).values()].map(([first]) => first);
  const causes = once(isToBlame ? [...own.filter((each) => !each.isGeneral), clash] : own);
  const isNew = (each) => !causes.some(({ title }) => title === each.title);
  return {
    log,
    causes: causes
      .sort((one, other) => Boolean(one.otherCauses.length) - Boolean(other.otherCauses.length))
      .slice(0, MOST_CAUSES),
    others: once(present([specific.filter((each) => !isRoot(each)), clash]).filter(isNew)).slice(0, MOST_CAUSES),
    ruledOut: once(hits.filter((each) => each.whyNot && !recorded.some(({ title }) => title === each.title))),
  };
}

// A message gets one answer. A record's ranges were measured, and where it has none the diagnosis knows the better fix.
function together(recorded, diagnoses) {
  const isTwin = (one) => (other) =>
    one.line === other.line ||
    (one.passage === other.passage && [one, other].every((each) => isRaised(each.passage, each.line)));
  const joined = recorded.map((each) => {
    const twin = !each.failure.move.length && diagnoses.filter((other) => !other.isGeneral).find(isTwin(each));
    return twin ? { ...each, fixes: twin.fixes } : each;
  });
  return [...joined, ...diagnoses.filter((each, at) => ![...recorded, ...diagnoses.slice(0, at)].some(isTwin(each)))];
}

// Neither text nor patterns have white space, so it does not matter where lines were wrapped.
export function hitsIn(passage) {
  const squeezed = (line) => line.text.replace(everywhere(logPattern("leftOut")), "");
  const pieces = passage.said.map(squeezed);
  const [said, fromTheError] = [0, Math.max(0, passage.said.indexOf(passage.error))].map((at) =>
    pieces.slice(at).join(""),
  );
  const lines = [...passage.traceback, ...passage.said].sort((one, other) => one.number - other.number);
  const whole = (passage.writer && `[rank${passage.writer}]`) + lines.map(squeezed).join("");
  const search = (patterns, text) => patterns.map((pattern) => compiled(pattern)?.exec(text)).find(Boolean);
  return [...failures.values()].flatMap((failure) => {
    const found =
      search(failure.wordings, said) && (search(failure.wordings, fromTheError) ?? search(failure.wordings, said));
    if (!found) return [];
    const place = said.length - found.input.length + found.index;
    const isConfirmed = Boolean(search(failure.confirmedBy, whole));
    const lacksContext = !isConfirmed && failure.context.length > 0 && !search(failure.context, whole);
    const isRefuted =
      search(failure.unless, whole) ||
      said.endsWith("partiallyinitialized", place) ||
      (lacksContext && (passage.traceback.length > 0 || !failure.isPossibleAlone));
    const isCertain = isConfirmed || !(lacksContext || failure.otherCauses.length);
    return [{ failure, passage, line: lineAt(passage.said, pieces, place) ?? passage.said[0], isRefuted, isCertain }];
  });
}

function judgedHit({ isRefuted, isCertain, ...hit }, log) {
  const { failure, passage } = hit;
  const forms = failingForms(failure);
  // A log seldom says where its torch came from, or which build its other packages are for.
  const facts = { ...log.released, "conda-forge-build": "unknown", mismatched: "unknown" };
  const held = distinct(forms.flatMap(pinsThatMatter)).filter((name) => name in log.released);
  const isExcluded = held.length > 0 && forms.every((form) => judge(form, facts).state === "passes");
  const notOn = `It does not happen on the log's ${held.map((name) => `${name} ${log.released[name]}`).join(", ")}.`;
  const doubts = failure.otherCauses.length ? failure.otherCauses : ["The whole traceback would tell."];
  return {
    ...hit,
    title: failure.title,
    cause: failure.cause,
    whyNot: isRefuted ? "The rest of what you pasted does not point to it." : isExcluded && !isCertain && notOn,
    otherCauses: isExcluded ? [notOn] : isCertain ? [] : doubts,
    fixes: fixesOf(
      failure,
      askerAmong(framesOf(passage).filter((each) => !isOfTorchsFamily(each.library))),
      isCertain,
      log,
    ),
  };
}

// As in explain/recorded.py, the smallest change first.
function fixesOf(failure, asker, isCertain, log) {
  const ranges = failure.move.map((pin) => [nameInPin(pin), pin.slice(nameInPin(pin).length).trim()]);
  const lines = present(ranges.map(([name, range]) => moveLine(log, name, range, !isCertain)));
  const goesBack = ranges[0]?.[1].startsWith("<");
  if (goesBack && asker?.library && !ranges.some(([name]) => name === asker.library))
    return [lines[0], upgradeLine(log, asker.library)];
  const tested = failure.cases.find((each) => each.workaround && isTested(each))?.workaround;
  // Changing a line of one's own is a smaller move than going back to an old torch.
  const isOneEdit = (failure.isFixable && asker) || !isCertain;
  if (tested && isOneEdit && goesBack && !asker?.library && isOfTorchsFamily(ranges[0][0])) return [tested, ...lines];
  return lines.length
    ? lines
    : [tested ?? failure.cases.find((each) => each.workaround)?.workaround ?? failure.advice[0]];
}

// What page_errors.py worked out for each kind of message, and the missing names, the best first.
async function diagnosesOf(passage, log) {
  const { names, answers, usual } = await errorAnswers();
  const pieces = passage.said.map(
    (line) => `${line.text.replace(/\\(?=[_*[\]])|^[│╰─▶×\s]+/g, "").replace(/\s+/g, " ")} `,
  );
  const said = pieces.join("");
  // The last place where a pattern is found, since the error is at the end.
  const search = remembered((pattern) => compiled(pattern) && [...said.matchAll(everywhere(compiled(pattern)))].at(-1));
  const placed = (cause, match) => ({
    otherCauses: [],
    ...cause,
    passage,
    line: lineAt(passage.said, pieces, match.index),
  });
  const kinds = answers.flatMap(([pattern, answer, isLastResort]) => {
    const match = (!answer.where || logPattern(answer.where).test(log.whole)) && search(pattern);
    const filled = match && filledIn(answer, match.groups ?? {});
    if (!filled) return [];
    const cause = placed({ ...filled, isLastResort, isGeneral: !answer.cause }, match);
    cause.fixes = fittedToItsTorch([filled.fix, ...(filled.alternatives ?? [])], log);
    const fitted = answer.fitted && FITTERS[answer.fitted](match.groups ?? {}, cause, log);
    return fitted ? [{ ...cause, ...fitted, isGeneral: false }] : answer.fitted === "need" ? [] : [cause];
  });
  const missing = names
    .map(search)
    .filter(Boolean)
    .map(async (match) => {
      const frames = !passage.error || isRaised(passage, placed({}, match).line) ? framesOf(passage) : [];
      const cause = await missingNameCause(match.groups, frames, said, log, usual);
      return cause && placed(cause, match);
    });
  const isSure = (each) => !each.isLastResort;
  return [...kinds.filter(isSure), ...present(await Promise.all(missing)), ...kinds.filter((each) => !isSure(each))];
}

const FITTERS = {
  partner({ package: named = "", path = "", symbol }, _, log) {
    const name = named.toLowerCase() || (symbol ? packageAt(path) : "torchvision");
    const isItsOwn = name !== "torch" && isOfTorchsFamily(name);
    const fix =
      (isItsOwn || data.extensions.includes(name)) &&
      (partnerLine(log, name) || (isItsOwn && reinstallLine(log, name)));
    return fix && { fixes: [fix] };
  },
  // A message may as well require `dim >= 2`, and a comment may suggest any install.
  need({ name: spelled, range, floor, ceiling }, { passage, line }, log) {
    const name = packageNamed(spelled);
    const below = ceiling?.replace(/\d+$/, (minor) => `${Number(minor) + 1}`);
    const isStated = passage.error && isRaised(passage, line) && line.number <= passage.error.number + 2;
    return isStated && statedNeed("This code", name, range ?? (below ? `<${below}` : `>=${floor}`), log);
  },
  conflict({ asker, name, specifier }, _, log) {
    const partner =
      name === "torch" && data.extensions.includes(canonical(asker)) && partnerLine(log, canonical(asker));
    const need = statedNeed(asker, canonical(name), specifier.replace(" and ", ","), log);
    return need && { ...need, fixes: [partner, ...need.fixes] };
  },
};

function statedNeed(asker, name, typed, log) {
  const range = typed
    .replace(/ |(?<=[<>=])v/g, "")
    .split(",")
    .sort((one, other) => other.startsWith(">") - one.startsWith(">"))
    .join();
  if (!(name === "python" || isOnPypi(name)) || !new RegExp(`^${RANGE}$`).test(range)) return null;
  const isMet = name in log.versions && allows(range, log.versions[name]);
  return {
    title: `${asker} needs ${name}${range}`,
    cause: "The message says so itself.",
    fixes: [moveLine(log, name, range) ?? `Install ${name}${range}, on a Python that it has wheels for.`],
    otherCauses: isMet ? [`The process loaded an earlier ${name}, or runs in another environment.`] : [],
  };
}

// An answer that was worked out in advance names some torch. The log's own may have a build that is as good.
function fittedToItsTorch([fix, ...others], log) {
  const [, torch, tag] = fix.match(/^pip install --force-reinstall torch==(\S+) .*\/(cu\d+)/) ?? [];
  const offered = buildsOfTorch(torch ?? "").find((each) => each.cuda === cudaSpelled(tag));
  const isAsGood = ({ cuda, architectures = [] }) =>
    majorOf(cuda) === majorOf(offered.cuda) &&
    compareVersions("cuda", cuda, offered.cuda) <= 0 &&
    offered.architectures?.every((each) => architectures.includes(each));
  const own = offered && buildsOfTorch(log.released.torch ?? "").findLast(isAsGood);
  if (own) return [reinstallLine({ ...log, otherBuild: `cu${own.cuda.replace(".", "")}` }, "torch"), ...others];
  const [, named = releasesOf("torch").at(-1).version] =
    fix.match(/^pip install .*\btorch(?:==(\S+))? torchvision/) ?? [];
  const isPypis = /^pip install .*\btorchvision/.test(fix) && !fix.includes("--index-url");
  return [present([fix, isPypis && indexFor(log, named)]).join(" "), ...others];
}

// Null if the answer is for another wording. Only a plain word from the log may go into it, since it may be a command.
function filledIn({ when = {}, ...answer }, groups) {
  if (Object.entries(when).some(([name, value]) => (groups[name] ?? null) !== value)) return null;
  const holes = Object.keys(groups).filter((name) => JSON.stringify(answer).includes(`{${name}}`));
  if (!holes.every((name) => /^\w[\w.-]{0,80}$/.test(groups[name] ?? ""))) return null;
  return JSON.parse(holes.reduce((said, name) => said.replaceAll(`{${name}}`, groups[name]), JSON.stringify(answer)));
}

// The log's versions are known not to go together. Which Python and CUDA a build is for does not show in its version.
function clashIn(log) {
  const versions = judgedAmong(
    only((name) => !["python", "cuda"].includes(name) && releaseOf(name, log.released[name]), log.released),
  );
  const faults = versions.torch
    ? compatibilityOf(versions).reasons.filter((each) => isAFault(each) && each.status !== "partly")
    : [];
  return (
    faults.length > 0 && {
      title: "The versions in this log do not go together",
      faults,
      fixes: workingAlternatives(versions).map(({ moved, pins, extraPins }) =>
        commandFor(
          {
            torch: pins.torch,
            ...moved,
            ...only((name) => name === "cuda", withABuildThatExists({ ...log.released, ...moved })),
          },
          extraPins,
        ),
      ),
      otherCauses: ["The error may have another cause besides."],
    }
  );
}
