// Versions and ranges, as versions.py and torchmatrix_probe/records/ranges.py read them.

import { data, distinct, heldBy, realColumns, remembered } from "./data.js";
import { present } from "./elements.js";

export const CORE = ["torch", "torchvision", "transformers", "detectron2"];
const NAMED_IN_WORDS = {
  "stand-in": (name) => `the stand-in ${name}`,
  unset: (name) => `${name} unset`,
  without: (name) => `no ${name}`,
  mismatched: (name) => `a ${name} built for another torch`,
};
export const NAMED_CONDITIONS = Object.keys(NAMED_IN_WORDS);
export const WRITER = "writer:";

export const canonical = (name) => name.replace(/[-_.]+/g, "-").toLowerCase();
export const numbersOf = remembered(
  (version) =>
    version
      .match(/^\d+(\.\d+)*/)?.[0]
      .split(".")
      .map(Number) ?? [],
);
const release = (name, version) => numbersOf(version).slice(0, name === "python" || name === "cuda" ? 2 : undefined);
export const minorOf = (version) => numbersOf(version).slice(0, 2).join(".");

export function compareNumbers(one, other) {
  if (!one.length || !other.length) return one.length - other.length;
  for (let place = 0; place < Math.max(one.length, other.length); place++) {
    const difference = (one[place] ?? 0) - (other[place] ?? 0);
    if (difference) return difference;
  }
  return 0;
}

export const compareVersions = (name, one, other) => compareNumbers(release(name, one), release(name, other));
export const sortedVersions = (name, versions) =>
  distinct(versions).sort((one, other) => compareVersions(name, one, other));

// A vendor's 2.1.0a0+32f93b1 is not 2.1.0, but 2.1.0+cu118 is.
export function isSame(name, one, other) {
  const mark = (version) => version.replace(/^[\d.]*|\+.*/g, "");
  return one === other || (compareVersions(name, one, other) === 0 && mark(one) === mark(other));
}

const hasOrder = (sign, order) =>
  sign === "!=" ? order !== 0 : sign.includes(order < 0 ? "<" : order > 0 ? ">" : "=");

export function contains(range, version) {
  if (range === "*") return true;
  return (
    numbersOf(version).length > 0 &&
    range.split(",").every((clause) => {
      const [, sign, bound] = clause.match(/(<=|>=|==|!=|<|>)\s*([\d.]+)/);
      return hasOrder(sign, compareNumbers(numbersOf(version), numbersOf(bound)));
    })
  );
}

// Whether a version is in a range as pip sees it, to which 0.0.31.post1 comes after 0.0.31, and 2.1.0rc1 before 2.1.0.
export const allows = (specifier, version) =>
  clausesOf(specifier).every(([, sign, bound, star]) => {
    const length = numbersOf(bound).length - (sign === "~=" ? 1 : 0);
    const startsSo = () => !compareNumbers(numbersOf(version).slice(0, length), numbersOf(bound).slice(0, length));
    if (star && ["==", "!="].includes(sign)) return startsSo() === (sign === "==");
    const isPlain = ["<", ">"].includes(sign) && !rankOf(bound);
    const order =
      compareNumbers(numbersOf(version), numbersOf(bound)) || (isPlain ? 0 : rankOf(version) - rankOf(bound));
    return sign === "~=" ? order >= 0 && startsSo() : hasOrder(sign, order);
  });
const clausesOf = remembered((specifier) => [
  ...specifier.matchAll(/(~=|<=|>=|==|!=|<|>)\s*(\d+(?:\.\d+)*(?:\.?[a-z]+\d*)?)(\.\*)?/g),
]);
const rankOf = remembered((version) => {
  const [, post, pre] = version.match(/^[\d.]*(?:post(\d+)|([a-z]))?/);
  return post ? 1 + Number(post) : -Boolean(pre);
});
// As pip sees it, or by its release.
export const satisfies = (specifier, version) =>
  allows(specifier, version) || allows(specifier, numbersOf(version).join("."));

export const inWords = (name) => name.replace(WRITER, "a file written by ");

export function describe(conditions) {
  const clause = ([name, value]) => {
    if (NAMED_CONDITIONS.includes(name)) return NAMED_IN_WORDS[name](value);
    return value === "*" ? `any ${inWords(name)}` : `${inWords(name)} ${value}`;
  };
  return distinct(conditions.map((condition) => Object.entries(condition).map(clause).join(" with "))).join(", or ");
}

// Every version of a package that was measured, oldest first.
export const measuredVersions = remembered((name) => {
  const held = [
    ...realColumns.map(heldBy),
    ...data.boundaries.flatMap((each) => [each.before.stack, each.after.stack]),
  ];
  return sortedVersions(
    name,
    present(held.map((versions) => versions?.[name])).map((version) =>
      name === "python" ? minorOf(version) : version,
    ),
  );
});
