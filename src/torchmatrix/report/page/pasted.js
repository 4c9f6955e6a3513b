// Exact versions in pasted text: requirements, pip freeze or list, conda, a lock, collect_env.
// tests/machinery/pasted_versions.json holds the examples that it shares with the Python readers.

import { distinct, groupBy } from "./data.js";
import { present } from "./elements.js";
import { canonical, isSame } from "./versions.js";

export const LONGEST_PASTE = 500_000;
const LONGEST_LINE = 10_000;
const ALIASES = new Map([
  ["pytorch", "torch"],
  ["cudatoolkit", "cuda"],
  ["pytorch-cuda", "cuda"],
  ["cuda-version", "cuda"],
  ["pillow-simd", "pillow"],
]);
// To name one of these without a version says nothing.
const IN_EVERY_ENVIRONMENT = ["pip", "setuptools"];
const LEADING_MARKS = /^(?:\s|[-+*"'`]|\[(?:pip3?|conda)\]|[\w-]+::)+/;
const NAME_AND_REST = /^([A-Za-z][\w.-]*)`?(?:\[[^\]]*\])?(?: version(?: \([^)]*\))?)?\s*(.*)$/i;
const EXACT =
  /^(===?|=|:|)\s*["']?(?:==)?v?(\d+(?:\.\d+)*(?:\.?(?:a|b|rc|post|dev)\d+)*(?:\+[\w.]+)?)(?=$|[\s"';=\\]|,\s*$)(?!\s+(?:- |or |to |[,<>|!]))/;
const CLAUSE = String.raw`(?:[<>]=?|[=!~]=) ?\d+(?:\.\d+)*(?:\.\*|\.?[a-z]+\d+)?`;
export const RANGE = `${CLAUSE}(?: ?, ?${CLAUSE})*`;
const OPEN_PIN = new RegExp(String.raw`^(?:(${RANGE})|(?:=|= ")(\d+\.\d+)(?:\.\*)?)?["']?,?\s*(?:;|$)`);
const COMMAND = /\b(?:pip3? install|(?:conda|mamba|micromamba) (?:install|create)|(?:uv|poetry) add)\b/;

const packageCalled = (spelled) => ALIASES.get(canonical(spelled)) ?? canonical(spelled);
const quotation = (line) => `“${line.trim().slice(0, 80)}”`;

// The build that a version's label, conda's build string or one of PyTorch's indexes names.
export function buildNamedIn(said) {
  const [, major, minor, dotted, other] =
    said.match(/(?:\+|\/whl\/|[\s=_](?=cuda|cpu))(?:cu(?:da)?(\d+)(\d)(?![.\d]\d)|cuda(\d+\.\d+)|(cpu|rocm|xpu))/) ??
    [];
  return major ? `${major}.${minor}` : (dotted ?? other);
}

// cu121 as 12.1, and cpu as itself.
export const cudaSpelled = (typed) =>
  /^\+?(cu\d{2,3}|cpu|rocm|xpu)$/i.test(typed) ? buildNamedIn(`+${typed.toLowerCase()}`) : undefined;

// `names` are the packages of interest. A range is never taken for a version, and none of them is dropped without a note.
// `ranges` has those that `canSettle`, with * for a bare name.
export function readPins(pasted, names, canSettle = () => false) {
  const [found, open, notes, warnings] = [new Map(), new Map(), [], []];
  const lines = linesOf(pasted);
  const [builds, pythons] = [[], []];
  for (const line of lines.flatMap(pinsIn)) {
    const [, spelled, rest] = line.replace(LEADING_MARKS, "").match(NAME_AND_REST) ?? [];
    const name = spelled && packageCalled(spelled);
    if (!names.includes(name) || (IN_EVERY_ENVIRONMENT.includes(name) && !/\d/.test(rest))) continue;
    if (/^\W*CUDA version/i.test(line)) {
      notes.push([name, `${quotation(line)} may be the driver's CUDA, which torch does not use.`]);
      continue;
    }
    const [, sign, exact] = rest.match(EXACT) ?? [];
    const version = exact ?? (name === "cuda" ? cudaSpelled(rest.replace(/^[=: ]*/, "")) : undefined);
    // conda's `torch=2.1` means any 2.1.x.
    const isSeries = sign === "=" && /^=\d+(\.\d+)?["']?\s*$/.test(rest) && !["python", "cuda"].includes(name);
    if (version && !isSeries) found.set(name, [...(found.get(name) ?? []), version]);
    else notes.push([name, `${quotation(line)} gives no exact version.`]);
    const [whole, range, series] = rest.match(OPEN_PIN) ?? [];
    // A lock also lists what its packages would accept, and their extras.
    if (whole !== undefined && !pasted.includes("[[package]]"))
      open.set(name, [...(open.get(name) ?? []), series ? `==${series}.*` : range]);
    if ((version || range) && /;\s*\(?(python|sys|platform|os)_/.test(rest))
      warnings.push([name, `${quotation(line)} was read as if its marker held.`]);
    if (name === "torch") {
      builds.push(buildNamedIn(rest));
      pythons.push(rest.match(/[\s=_\d]py3\.?(\d\d?)/)?.[1]); // In conda's build string.
    }
  }
  const versions = {};
  for (const [name, [first, ...others]] of found) {
    if (others.every((other) => isSame(name, other, first))) versions[name] = first;
    else notes.push([name, `${name} has several versions: ${distinct([first, ...others]).join(", ")}.`]);
  }
  const [python, ...otherPythons] = distinct(present(pythons));
  if (python && !otherPythons.length && !found.has("python") && names.includes("python"))
    versions.python = `3.${python}`;
  const indexes = lines.flatMap((line) => line.match(/\/whl\/\w+/g) ?? []).map(buildNamedIn);
  const [build, ...rivals] = distinct(present(builds.some(Boolean) || versions.cuda ? builds : indexes));
  if (rivals.length) notes.push(["cuda", `torch has several builds: ${[build, ...rivals].join(", ")}.`]);
  else if (versions.torch && build) versions.cuda = build;
  const ranges = Object.fromEntries(
    [...open]
      .map(([name, all]) => [name, distinct(present(all)).join().replaceAll(" ", "") || "*"])
      .filter(([name, range]) => !found.has(name) && canSettle(name, range)),
  );
  const isRead = (name) => name in versions || name in ranges;
  const unread = [...groupBy([...notes, ...mentionsIn(lines)], ([name]) => name)].filter(
    ([name]) => names.includes(name) && !isRead(name),
  );
  return {
    versions,
    ranges,
    unread: unread.map(([name]) => name),
    notes: distinct(
      [...unread.map(([, [first]]) => first), ...warnings.filter(([name]) => isRead(name))].map(([, note]) => note),
    ),
  };
}

// Each word that a version follows, or that ends a URL.
function mentionsIn(lines) {
  const mention =
    /(?<![\w-])([a-z]\w*(?:-[a-z]\w*)*)(?=(?:\[[\w,-]*\])?[-\s"':=<>~!|(]+v?\d)|\/([\w-]+)(?:\.git)?(?=[@#\s]|$)/gi;
  return lines.flatMap((line) =>
    [...line.matchAll(mention)].map(([, word, last]) => [
      packageCalled(word ?? last),
      `${quotation(line)} was not understood.`,
    ]),
  );
}

const wheelAsPin = (_, name, version, python) =>
  `${name}==${version.replace(/%2B/i, "+")}${python && name === "torch" ? `=py3${python}` : ""}`;

function linesOf(pasted) {
  return pasted
    .split(/\r\n?|\n/)
    .map((line) => line.slice(0, LONGEST_LINE))
    .join("\n")
    .replace(/(?<!\S)(?:[\w-]+ @ )?(?:\S*\/)?([A-Za-z]\w*)-(\d[\w.%+]*)-(?:cp3(\d+)|py\w+)-\S+\.whl\S*/g, wheelAsPin)
    .replace(/^(?: *url: )?\S+\/([\w.-]+?)-(\d[^-\s]*)-([^-\s]+)\.(?:conda|tar\.bz2)\S*$/gm, "$1=$2=$3")
    .replace(/^([ -]*python) ?==? ?"?(3\.\d+)\.\*"?$/gm, "$1==$2")
    .replace(/^(?:description = |\s*"?Programming Language ::).*/gm, "")
    .replace(/^- name: (\S+)\n +version: ['"]?([\w.+]+).*/gm, "$1==$2")
    .replace(/^name = "([^"\n]+)"\nversion = "([^"\n]+)"/gm, "$1==$2")
    .replace(/^Libc version: glibc-/gim, "glibc==")
    .replace(/^GCC version: (?:\(.*?\) )?(\d[\d.]*).*/gm, "gcc==$1")
    .replace(/^(?:Nvidia driver version:|.*\bDriver Version:) *(\d[\d.]*).*/gim, "driver==$1")
    .replace(/\.__version__/g, " version")
    .replace(/^CUDA used to build PyTorch: None/gm, "/whl/cpu")
    .replace(/^CUDA used to build PyTorch:/gm, "cuda:")
    .replace(
      /^# Python (\d+\.\d+)(?:, CUDA ([\d.]+)|, (CPU) build)?.*/gm,
      (_, python, cuda, cpu) => `python==${python}${cuda ? `\ncuda==${cuda}` : cpu ? "\n/whl/cpu" : ""}`,
    )
    .replace(/^\s*Successfully installed (.*)/gm, (_, all) => all.replace(/-(?=\d)/g, "==").replaceAll(" ", "\n"))
    .split("\n")
    .map((line) => line.replace(/(^|\s)#.*/, ""));
}

// A command or a list has several pins to a line.
function pinsIn(line) {
  const command = COMMAND.test(line);
  if (!command && /\[\s*["']/.test(line)) return [...line.matchAll(/(["'])(.*?)\1/g)].map(([, , pin]) => pin);
  // As this page writes them: torch 1.9.0, torchvision 0.10.0.
  const phrases = line.split(/,? (?:and|with) |, /);
  if (phrases.length > 1 && phrases.every((each) => /^\s*[A-Za-z][\w.-]* v?(\d[\w.+]*|cpu|cu\d+)$/.test(each)))
    return phrases.map((each) => each.replace(/\.$/, ""));
  if (!command && !/^[^;]*==[^;]*[\s,][^;]*==/.test(line)) return [line];
  return line.split(/(?<![=<>~!\s])\s+(?![=<>~!\s])|,(?=\s*[A-Za-z])/);
}
