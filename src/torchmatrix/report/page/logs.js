// What a pasted log shows: its errors with their frames, the one that ended the job, and its versions.
// It reads as explain/ does, with the patterns that page_logs.py gives. tests/machinery/pasted_logs.json tests both.

import { data, groupBy, remembered } from "./data.js";
import { only } from "./judging.js";
import { fieldNames } from "./my_stack.js";
import { buildNamedIn, readPins } from "./pasted.js";
import { canonical, compareNumbers, numbersOf } from "./versions.js";

const LONGEST_LINE_READ = 2000;
const MOST_AFTER_AN_ERROR = 60;

// Patterns are Python's regular expressions. Null for one that this browser cannot read.
export const compiled = remembered((python) => {
  const [leading, flags] = python.match(/^\(\?([ims]+)\)/) ?? ["", ""];
  const respelled = { "\\A": "^", "\\Z": "$", "(?P<": "(?<" };
  const pattern = python
    .slice(leading.length)
    .replace(/\(\?P=(\w+)\)|\(\?P<|\\./g, (found, name) => (name ? `\\k<${name}>` : (respelled[found] ?? found)));
  try {
    return new RegExp(pattern, flags);
  } catch {
    return null;
  }
});
const anchored = remembered((regular) => new RegExp(`^(?:${regular.source})`, regular.flags));
export const everywhere = remembered((regular) => new RegExp(regular, `${regular.flags}g`));
export const logPattern = (name) => compiled(data.logs.patterns[name]);
const atTheStart = (name, said) => anchored(logPattern(name)).exec(said);
const entryOf = (table, key) => (Object.hasOwn(table, key) ? table[key] : undefined);

export const packageNamed = (spelled) => entryOf(data.logs.aliases, canonical(spelled)) ?? canonical(spelled);

export function readLog(pasted) {
  const lines = cleanedLines(pasted);
  const whole = lines.map((line) => line.text.slice(0, LONGEST_LINE_READ)).join("\n");
  const passages = [...groupBy(lines, (line) => line.writer).values()].flatMap(passagesOf);
  const [isWindows, usesUv] = ["is_windows", "uses_uv"].map((name) => logPattern(name).test(whole));
  const otherBuild = logPattern("otherBuild").exec(whole)?.[1];
  return { whole, passages, ...endOf(passages, lines), isWindows, usesUv, otherBuild, ...versionsIn(lines) };
}

// Without colours and what launchers and loggers put before them. `writer` is the process, if a prefix tells.
function cleanedLines(pasted) {
  const plain = pasted
    .replace(everywhere(logPattern("colour")), "")
    .replace(/[‘’]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(/\xa0/g, " ");
  return plain
    .split(/\r\n?|\n/)
    .flatMap((line) => (/\[rank|Traceback/.test(line) ? line.split(logPattern("runIn")) : line))
    .map((line, number) => {
      let [rest, writer] = [line, ""];
      for (let found = atTheStart("prefix", rest); found?.[0]; found = atTheStart("prefix", rest)) {
        writer = found.groups.process ?? found.groups.bracketed ?? found.groups.numbered ?? writer;
        rest = rest.slice(found[0].length);
      }
      return { number, writer, text: rest.trimEnd() };
    })
    .filter((line) => line.text.trim());
}

// What one process wrote, cut after each error. Lines of source are kept apart: a `raise` there was not always reached.
function passagesOf(lines) {
  const passages = [];
  const next = (more) => passages[passages.push({ traceback: [], said: [], writer: lines[0].writer, ...more }) - 1];
  let open = next();
  for (const [index, line] of lines.entries()) {
    const said = line.text.trim().slice(0, LONGEST_LINE_READ);
    const isAfterAFrame = !open.error && index > 0 && open.traceback.at(-1) === lines[index - 1];
    const error = atTheStart("exception", said) ?? (isAfterAFrame && atTheStart("byItsPlace", line.text));
    const isSource = atTheStart("source", line.text) || (isAfterAFrame && line.text.startsWith(" "));
    if (data.logs.links.some((words) => said.startsWith(words))) open = next({ earlier: open });
    else if (data.logs.ignored.some((words) => said.startsWith(words))) open = next({ isIgnored: true });
    else if (logPattern("start").test(said) || atTheStart("frame", said)) {
      if (open.error) open = next();
      open.traceback.push(line);
    } else if (error && !atTheStart("metric", error.groups.text)) {
      if (open.error) open = next();
      open.error = { ...line, text: error.groups.text };
      open.said.push(open.error);
    } else if (isSource && !open.error && open.traceback.length) open.traceback.push(line);
    else {
      if (open.error && open.said.length - open.said.indexOf(open.error) > MOST_AFTER_AN_ERROR) open = next();
      open.said.push(line);
    }
  }
  // Some programs print a message before its frames.
  for (const [index, { traceback, error }] of passages.entries()) {
    const before = passages[index - 1];
    if (!error && before?.error && !before.traceback.length) before.traceback = traceback;
  }
  return passages;
}

// `fatal` is the earliest among the last errors of each process, leaving aside those that only report another, or that
// training went on after. `atTheRoot` has it with those that it was raised from, or else all that was not survived.
function endOf(passages, lines) {
  const steps = lines.filter((line) => logPattern("progress").test(line.text));
  const since = steps.at(-data.logs.stepsOfASurvivor)?.number ?? -1;
  const isLate = ({ error }) => !error || error.number > since;
  // Only a later ending settles it: a crashed rank's buffered steps are printed after its traceback.
  const wentOn = passages.some((each) => each.error && isLate(each)) || /\bKilled$/m.test(lines.at(-1)?.text ?? "");
  const late = wentOn ? passages.filter(isLate) : passages;
  const own = late.filter((each) => each.error && !each.isIgnored && !logPattern("messenger").test(each.error.text));
  const doubt = ({ traceback, error }) => 2 * !traceback.length + logPattern("collective").test(error.text);
  const lasts = [...groupBy(own, (each) => each.writer).values()].map((all) =>
    all.reduce((best, each) => (each.traceback.length && doubt(each) <= doubt(best) ? each : best)),
  );
  const order = (each) => [doubt(each), Number(!each.writer), each.error.number];
  const [fatal] = lasts.sort((one, other) => compareNumbers(order(one), order(other)));
  const chainOf = (passage) => (passage ? [passage, ...chainOf(passage.earlier)] : []);
  // A compiler's or an installer's errors are one failure.
  const isOne = fatal && !own.some((each) => atTheStart("fromATool", each.error.text));
  return { fatal, isOne, atTheRoot: isOne ? chainOf(fatal) : late };
}

// Whether a line is in the exception's message, and not in a warning before it or in someone's prose.
export function isRaised({ said, error }, line) {
  const after = said.indexOf(line) - said.indexOf(error);
  return Boolean(error) && after >= 0 && after <= data.logs.messageLines;
}

// The line that holds a place in the lines' `pieces`, when those are joined.
export function lineAt(lines, pieces, place) {
  let end = 0;
  return lines.find((_, number) => {
    end += pieces[number].length;
    return end > place;
  });
}

// The distribution of a file in site-packages. Nothing for other code.
export const packageAt = (path) =>
  packageWith(logPattern("installed").exec(path.replaceAll("\\", "/"))?.groups.inside ?? "");
export function packageWith(module) {
  const top = module.split(/[./]/)[0].replace(/^_+|_+$/g, "");
  return entryOf(data.logs.distributions, top) ?? canonical(top);
}

// Outermost first.
export function framesOf({ traceback }) {
  const frames = [];
  for (const said of traceback.map((line) => line.text.trim().slice(0, LONGEST_LINE_READ))) {
    const [last, marked] = [frames.at(-1) ?? {}, logPattern("markedSource").exec(said)];
    const place = data.logs.places.map((each) => compiled(each).exec(said)).find(Boolean)?.groups;
    if (marked) last.source = marked[1];
    else if (place)
      frames.push({ path: place.path, called: place.function ?? "", source: "", library: packageAt(place.path) });
    else if (!atTheStart("numberedSource", said)) last.source ||= said;
  }
  return frames;
}

// The innermost frame that asked for something itself, and did not only pass it on.
export function askerAmong(frames) {
  const passesOn = ({ path, called, source, library }) =>
    library
      ? atTheStart("goBetween", called) || logPattern("passesKeywordsOn").test(source)
      : logPattern("standard").test(path.replaceAll("\\", "/"));
  const asker = frames.findLast((frame) => !passesOn(frame));
  return asker && !logPattern("unpickles").test(asker.source) ? asker : undefined;
}

// What a tool printed, and never what someone suggests installing. A package with two versions has none.
function versionsIn(lines) {
  const stated = lines
    .filter((line) => /\d\.\d|ython-?3/.test(line.text))
    .flatMap((line) => printedIn(line.text.trim().slice(0, LONGEST_LINE_READ)))
    .map(([name, version]) => [packageNamed(name), version])
    .flatMap(([name, version]) => [[name, version], ...(name === "torch" ? [["cuda", buildNamedIn(version)]] : [])])
    .filter(([name, version]) => fieldNames().includes(name) && /^\d+\.\d/.test(version));
  const versions = {};
  for (const [name, all] of groupBy(stated, ([each]) => each)) {
    const releases = all.map(([, version]) => numbersOf(version).join("."));
    const [exact] = releases.toSorted((one, other) => other.length - one.length);
    if (releases.every((each) => `${exact}.`.startsWith(`${each}.`))) versions[name] = exact;
  }
  // A nightly or a vendor's build may lack what its number's release has.
  const unreleased = stated.filter(([, version]) => /^[\d.]+(dev|(a|b|rc)\d)/.test(version)).map(([name]) => name);
  return { versions, released: only((name) => !unreleased.includes(name), versions) };
}

function printedIn(said) {
  const pair = (found) => [found.groups.name, found.groups.version];
  const builtFor = [...said.matchAll(everywhere(logPattern("builtFor")))];
  if (builtFor.length) return builtFor.map(pair);
  const row = atTheStart("listed", said);
  const isListed = row?.[0] === said;
  const reports = data.logs.reports.map((each) => anchored(compiled(each)).exec(said));
  const first = isListed ? row : reports.find(Boolean);
  // Any CUDA but in the first two reports is the driver's or the toolkit's, which torch does not use.
  const isTorchs = !/^cuda$/i.test(first?.groups.name) || (!isListed && reports.indexOf(first) < 2);
  const python = logPattern("taggedPython").exec(said);
  const isReadAsPins = /^Successfully installed /.test(said) || (isListed && row.groups.name === "pytorch");
  return [
    ...[isTorchs && first, ...data.logs.inPassing.map((each) => compiled(each).exec(said))].filter(Boolean).map(pair),
    ...(isReadAsPins ? Object.entries(readPins(said, fieldNames()).versions) : []),
    ...(python ? [["python", `3.${python[1]}`]] : []),
  ];
}
