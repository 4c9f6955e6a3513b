// What `explain` knows of an error that is no known failure: a missing name, or another kind of message.
// page_errors.py works the answers out.

import { data, distinct, inflate, remembered } from "./data.js";
import { bullets, code, copyable, element, present, prose, quiet } from "./elements.js";
import { isOfAnIndexedPackage, nameSummary, namesBeside, rangesWith, shortestFirst, spelledOut } from "./names.js";

const LONGEST_DIAGNOSED = 20_000;
const MOST_DIAGNOSES = 3;
const errorAnswers = remembered(() => inflate(data.errors));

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

// The last place where a pattern is found, since the error is at the end.
function lastMatch(pattern, said) {
  const regular = compiled(pattern);
  return regular && [...said.matchAll(new RegExp(regular, `${regular.flags}g`))].at(-1);
}

export async function diagnosesOf(pasted) {
  const { names, answers } = await errorAnswers();
  const said = `${pasted.slice(-LONGEST_DIAGNOSED).replace(/\s+/g, " ")} `;
  const search = remembered((pattern) => lastMatch(pattern, said));
  const found = answers.flatMap(([pattern, answer, isLastResort]) => {
    const match = search(pattern);
    const filled = match && filledIn(answer, match.groups ?? {});
    return filled ? [{ ...filled, isLastResort, from: match.index, to: match.index + match[0].length }] : [];
  });
  const missing = present(
    await Promise.all(
      names
        .map(search)
        .filter(Boolean)
        .map((match) => missingName(match.groups, said)),
    ),
  );
  const sure = found.filter((each) => !each.isLastResort);
  // A message gets the first diagnosis that has something to say.
  const apart = (sure.length || missing.length ? sure : found.slice(0, 1)).filter(
    (each, index, all) =>
      !all
        .slice(0, index)
        .some((other) => other.title === each.title || (other.from < each.to && each.from < other.to)),
  );
  return { missing: distinct(missing).slice(0, MOST_DIAGNOSES), kinds: apart.slice(0, MOST_DIAGNOSES) };
}

// Null if the answer is for another wording. Only a plain word from the log may go into it, since it may be a command.
function filledIn({ when = {}, ...answer }, groups) {
  if (Object.entries(when).some(([name, value]) => (groups[name] ?? null) !== value)) return null;
  const holes = Object.keys(groups).filter((name) => JSON.stringify(answer).includes(`{${name}}`));
  if (!holes.every((name) => /^\w[\w.-]{0,80}$/.test(groups[name] ?? ""))) return null;
  return JSON.parse(holes.reduce((said, name) => said.replaceAll(`{${name}}`, groups[name]), JSON.stringify(answer)));
}

// The indexed name that a message means, if some release lacks it.
async function missingName({ name, attribute, shadowed, class: kind, function: called, keyword, type }, said) {
  const imported = name && !attribute && said.match(new RegExp(`from ${name} import (\\w+)`))?.[1];
  const callee = present([kind, called !== "__init__" && called]).join(".");
  const wanted = present([
    name &&
      !shadowed &&
      [imported && `${name}.${imported}`, present([name, attribute]).join(".")].map((each) => each && spelledOut(each)),
    type && `transformers.models.${type.replaceAll("-", "_")}`,
    kind &&
      (keyword ? callee && `${callee}(${keyword}=)` : attribute ? `${kind}.${attribute}` : `transformers.${kind}`),
    // Before Python 3.10 the message does not name the class, so only a distinctive keyword is looked for.
    !kind && keyword && (callee || keyword.includes("_")) && `${callee}(${keyword}=)`,
  ]);
  for (const each of wanted.filter((one) => !name || isOfAnIndexedPackage(one))) {
    const found = (await namesBeside(each)).filter(
      (known) => known.name === each || (!name && known.name.endsWith(each.startsWith("(") ? each : `.${each}`)),
    );
    // The packages are in the order of their use, so transformers' class is taken before trl's heir of it.
    const changed = found.filter((known) => rangesWith(known)[0] !== known.owner);
    const [shortest] = changed.filter((known) => known.owner === changed[0].owner).sort(shortestFirst);
    if (shortest) return shortest;
  }
  return null;
}

export function diagnosisItems({ missing, kinds }) {
  const fixOf = (fix) =>
    /^(pip|conda|export) /.test(fix) ? copyable(fix, "Copy") : element("p", element("b", "Fix: "), prose(fix));
  return [
    ...missing.map((found) =>
      element(
        "li",
        nameSummary(found, ["Only some releases have ", code(found.name)]),
        element("p", element("b", "Fix: "), "Install one of those releases, or change the code that uses the name."),
      ),
    ),
    ...kinds.map(({ title, cause, fix, alternatives = [], otherCauses = [] }) =>
      element(
        "li",
        element("h3", title),
        cause && element("p.cause", prose(cause)),
        fixOf(fix),
        alternatives.map((each) => quiet("Or: ", prose(each))),
        otherCauses.length > 0 && [element("h4", "Other causes of the same message"), bullets(otherCauses.map(prose))],
      ),
    ),
  ];
}
