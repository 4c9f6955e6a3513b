// Which releases have a name. releases/names/strips.py describes the data, which is unpacked a package at a time.

import { Pager, searchBox } from "./controls.js";
import { data, distinct, groupBy, inflate, remembered } from "./data.js";
import {
  anchor,
  code,
  counted,
  element,
  fill,
  heading,
  joined,
  pill,
  present,
  quiet,
  symbol,
  unpacked,
  withAttributes,
} from "./elements.js";
import { asked, urlOf } from "./route.js";
import { stripLine } from "./strips.js";
import { minorOf } from "./versions.js";

const NAME_STATES = {
  "+": { symbol: "✓", tone: "good", words: "has it" },
  "~": { symbol: "~", tone: "unsure", words: "deprecated" },
  "-": { symbol: "✗", tone: "bad", words: "lacks it" },
  "?": { symbol: "?", tone: "absent", words: "not known" },
};
const NAMES_TO_A_PAGE = 20;

const namesIn = remembered(async ([owner, , packed]) => {
  const { releases, names } = await inflate(packed);
  return Object.entries(names).flatMap(([parent, own]) =>
    Object.entries(own).map(([bare, strip]) => ({
      name: parent ? `${parent}.${bare}` : bare,
      bare,
      strip,
      owner,
      releases,
    })),
  );
});

// F.relu as torch.nn.functional.relu.
export const spelledOut = (name) =>
  name.replace(/^\w+(?=\.)/, (first) => (Object.hasOwn(data.usualNames, first) ? data.usualNames[first] : first));

// The names of the package that this one starts with, or else of every package.
export async function namesBeside(name) {
  const own = data.names.filter(([, top]) => top === name.split(".")[0]);
  return (await Promise.all((own.length ? own : data.names).map(namesIn))).flat();
}
export const isOfAnIndexedPackage = (name) => data.names.some(([, top]) => top === name.split(".")[0]);

// Its runs of releases, oldest first, and where it went.
export function storyOf({ strip, releases }) {
  const turns = [
    [0, "-"],
    ...[...strip.split(">")[0].matchAll(/(\d+)(\S)/g)].map(([, at, state]) => [Number(at), state]),
  ];
  const runs = turns.map(([at, state], index) => ({ state, versions: releases.slice(at, turns[index + 1]?.[0]) }));
  return { runs: runs.filter((run) => run.versions.length), movedTo: strip.split(">")[1] };
}

// A release as the bound of a range. Of some packages only the last patches are indexed, so the first that is
// indexed of a minor stands for the whole minor.
export function asABound(version, { owner, releases }) {
  if (releases.find((each) => minorOf(each) === minorOf(version)) !== version) return version;
  return owner === "torch" ? minorOf(version) : minorOf(version).replace(/\.0$/, "");
}

// The pip range of each stretch of releases that has it.
function rangesWith(found) {
  const { runs } = storyOf(found);
  const has = (run) => Boolean(run) && "+~".includes(run.state);
  return runs.flatMap((run, index) => {
    if (!has(run) || has(runs[index - 1])) return [];
    const end = runs.slice(index).find((later) => !has(later));
    return [
      found.owner +
        present([
          index > 0 && `>=${asABound(run.versions[0], found)}`,
          end && `<${asABound(end.versions[0], found)}`,
        ]).join(),
    ];
  });
}

export function nameSummary(found, title) {
  const { runs, movedTo } = storyOf(found);
  const ranges = rangesWith(found);
  const segments = runs.map(({ state, versions }) => {
    const { symbol: sign, tone, words } = NAME_STATES[state];
    const span = distinct([versions[0], versions.at(-1)]).join(" – ");
    const face = element(`li.${tone}`, symbol(sign), element("span.unseen", `${words}: `), span);
    face.style.flexGrow = versions.length;
    return withAttributes(face, { title: `${words}: ${span}` });
  });
  const said =
    ranges[0] === found.owner
      ? `In every release since ${found.owner} ${found.releases[0]}.`
      : ["In ", joined(ranges.map(code), " and "), "."];
  return element(
    "div.failure",
    element(
      "div",
      element("h3", title ?? code(found.name)),
      quiet(title && [code(found.name), ". "], said, movedTo && [" Now use ", nameLink(movedTo), "."]),
    ),
    stripLine(found.owner, "", segments),
  );
}

const nameLink = (name) => (isOfAnIndexedPackage(name) ? anchor(urlOf("names", { q: name }), code(name)) : code(name));
export const namesKey = () =>
  element(
    "p.key",
    Object.values(NAME_STATES).map((look) => pill(look, look.words)),
  );

export const shortestFirst = (one, other) =>
  one.name.includes("._") - other.name.includes("._") || one.name.length - other.name.length;

// The name itself with its keywords, then the same last word elsewhere, then any name that holds the text.
async function namesLike(wanted) {
  const [lower, last] = [wanted.toLowerCase(), wanted.toLowerCase().split(".").at(-1)];
  const rank = ({ name, bare }) => {
    const plain = name.toLowerCase();
    const tests = [
      name === wanted,
      name.startsWith(`${wanted}(`),
      plain.endsWith(`.${lower}`),
      bare.toLowerCase() === last,
      plain.includes(lower),
    ];
    return tests.indexOf(true);
  };
  const byRank = groupBy(await namesBeside(wanted), rank);
  return [0, 1, 2, 3, 4].flatMap((each) => (byRank.get(each) ?? []).sort(shortestFirst));
}

export function namesView() {
  const place = element("div");
  const results = (wanted, found) => {
    const list = element("ul.items");
    const turn = () =>
      fill(
        list,
        pager.page(found, found.length).map((each) => element("li", nameSummary(each))),
      );
    const pager = new Pager("names", NAMES_TO_A_PAGE, turn);
    turn();
    const isMissing = wanted.includes(".")
      ? !found.some(({ name }) => `.${name}`.endsWith(`.${wanted}`))
      : !found.length;
    return [
      isMissing &&
        element(
          "p.notice",
          "This page does not list ",
          code(wanted),
          ". It leaves out most inner modules and methods, so the name may still exist. ",
          code("torchmatrix lookup NAME"),
          " knows them all.",
        ),
      found.length > 0 && [namesKey(), list, pager.place],
    ];
  };
  const draw = () => {
    const wanted = spelledOut(
      asked("q")
        .trim()
        .replace(/^from (\S+) import /, "$1.")
        .replace(/\(\)$/, ""),
    );
    const examples = ["torch.cholesky", "transformers.AdamW", "torch.load", "numpy.float"].map(nameLink);
    fill(
      place,
      wanted.length > 1
        ? unpacked(namesLike(wanted), (found) => results(wanted, found))
        : element("p", "For example ", joined(examples), "."),
    );
  };
  draw();
  return [
    heading(
      "Which releases have it?",
      `A module, class, function or keyword of ${counted(data.names.length, "package")}, as read from each release.`,
    ),
    searchBox("Name", "q", "torch.cholesky", draw),
    place,
  ];
}
