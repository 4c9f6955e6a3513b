// A missing module, name, attribute or keyword: which indexed name is meant, and which way to move.
// The rules are those of explain/diagnoses/missing_names.py and name_advice.py, on the names that the page lists.

import { groupBy } from "./data.js";
import { present } from "./elements.js";
import { askerAmong, compiled, packageAt, packageWith } from "./logs.js";
import { installableOn, isOfTorchsFamily, moveLine, reinstallLine, upgradeLine } from "./moves.js";
import { asABound, isOfAnIndexedPackage, namesBeside, shortestFirst, spelledOut, storyOf } from "./names.js";
import { compareVersions, minorOf } from "./versions.js";

const OTHER_CLASS = "The name may be of another class or package than the one in the index.";

// `groups` are the parts of the message, and `frames` its traceback. Nothing if the index has nothing to say.
export async function missingNameCause(groups, frames, said, log, usual) {
  const asker = askerAmong(frames);
  const [library, source] = [asker?.library ?? "", asker?.source ?? ""];
  const module = groups.name ?? (!groups.class && groups.attribute && source.match(/from (\w[\w.]*) import/)?.[1]);
  const [, importer = ""] = usual.importers.find(([name]) => module && !asker && module.startsWith(name)) ?? [];
  if (module) return missingFromAModule({ ...groups, name: module }, library || importer, `${source} ${said}`, log);
  const seen = [...frames.toReversed().map((each) => each.library), ...Object.keys(log.versions)];
  for (const wanted of namesMeantBy(groups, source, usual.bases, frames)) {
    const all = await namesBeside(wanted);
    const ends = (known) =>
      known.name === wanted || known.name.endsWith(wanted.startsWith("(") ? wanted : `.${wanted}`);
    // The packages are in the order of their use, so transformers' class is taken before trl's heir of it.
    const turn = ({ owner }) => (seen.includes(owner) ? seen.indexOf(owner) : seen.length + (owner === "lightning"));
    const named = all.filter(ends).sort((one, other) => turn(one) - turn(other));
    const owners = [...groupBy(named, (each) => each.owner).values()];
    for (const [found] of owners.map((own) => own.sort(shortestFirst))) {
      const releases = releasesBesideItsOwner(found, all);
      // A library fills its own classes from saved configs, so only another's class can have been left behind.
      const isOutgrown = library === found.owner && !(groups.keyword && found.name.includes(`.${groups.class}(`));
      const cause = isOutgrown ? outgrown(found, releases, groups, log) : outOfRange(found, releases, library, log);
      if (cause) return { ...cause, otherCauses: groups.type ? [] : [OTHER_CLASS] };
    }
  }
  return null;
}

function namesMeantBy({ class: kind, function: called, attribute, keyword, type, key }, source, usualBases, frames) {
  if (key && frames.length && !frames.at(-1).path.includes("configuration_auto")) return [];
  if (type || key) return [`transformers.models.${(type ?? key).replaceAll("-", "_")}`];
  const bases = usualBases.filter(([sign]) => kind && compiled(sign).test(kind)).flatMap(([, each]) => each);
  // A plain word, such as `device`, is too common to look for in a class that was guessed.
  if (attribute)
    return kind ? [kind, ...(attribute.includes("_") ? bases : [])].map((each) => `${each}.${attribute}`) : [];
  if (!keyword) return [`transformers.${kind}`];
  if (!called) return [`transformers.TrainingArguments(${keyword}=)`];
  if (called !== "__init__") return [`${present([kind, called]).join(".")}(${keyword}=)`];
  // Before Python 3.10, only the line of source names the class.
  const inSource = [...source.matchAll(/([A-Z]\w*)\(/g)].map(([, name]) => name);
  const callees = kind ? [kind, ...bases] : inSource.length || !keyword.includes("_") ? inSource : [""];
  return callees.map((each) => `${each}(${keyword}=)`);
}

async function missingFromAModule({ name, attribute, shadowed, path }, library, context, log) {
  const dotted = spelledOut(present([name, attribute]).join("."));
  const top = dotted.split(".")[0];
  if (!isOfAnIndexedPackage(dotted)) return apart(library, packageWith(top), dotted, log);
  const all = await namesBeside(dotted);
  const find = (wanted) => all.find((each) => each.name === wanted);
  // What is imported from a missing module may have gone before it, or have moved elsewhere.
  const inside =
    !attribute && find(dotted) && find(`${dotted}.${context.split(`from ${name} import `)[1]?.match(/^\w+/)}`);
  const found = inside || find(dotted);
  const releases = found && releasesBesideItsOwner(found, inside ? [] : all);
  const isElsewhere = Boolean(path) && !packageAt(path);
  if (shadowed || (isElsewhere && found && releases.every((each) => each.has)))
    return {
      title: `${top} is only half imported, or is not the installed package`,
      cause: `This is not a matter of versions. A file of yours hides ${top}, or an earlier import of it failed.`,
      fixes: [
        `Rename any file or folder of yours that is called ${top}.py or ${top}.`,
        reinstallLine(log, packageWith(top)),
      ],
      otherCauses: ["The install is damaged."],
    };
  // Of inner modules, the page does not list every name.
  if (!found) return attribute && dotted === `${top}.${attribute}` ? neverListed(dotted, all[0], library, log) : null;
  const cause = library !== found.owner && outOfRange(found, releases, library, log);
  const isOldest =
    !log.versions[found.owner] || compareVersions("", log.versions[found.owner], releases[0].version) < 0;
  if (cause) return { ...cause, otherCauses: isElsewhere ? [`A file of yours hides ${top}.`] : cause.otherCauses };
  return {
    title: `The install of ${found.owner} is mixed or damaged`,
    cause: `${library === found.owner ? "It asks itself for" : "It should have"} \`${found.name}\`, so files of two releases may be in use.`,
    fixes: [reinstallLine(log, found.owner)],
    otherCauses: present([
      `A file of yours hides ${top}, or a notebook was not restarted after an install.`,
      isOldest && library !== found.owner && `${found.owner} is older than ${releases[0].version}.`,
    ]),
  };
}

const neverListed = (name, { owner, releases }, library, log) => ({
  title: `No indexed release of ${owner} has ${name}`,
  cause: `It is in none of ${owner} ${releases[0]} to ${releases.at(-1)}.`,
  fixes: [
    library
      ? upgradeLine(log, library)
      : `Check its spelling, and then install the ${owner} that this code was written for.`,
  ],
  otherCauses: ["It may be from a fork, a nightly, or a release before or after those."],
});

// One installed package lacks what another asks of it, and the index does not have it.
function apart(library, other, name, log) {
  if (!library || library === other) return null;
  return {
    title: `${library} and ${other} are of different times`,
    cause: `${library} asks for \`${name}\`, which the installed ${other} lacks. ${other} is not indexed, so either may be the older.`,
    fixes: [upgradeLine(log, library, other)],
    otherCauses: [`${library} has not caught up, and needs an earlier release of ${other}.`],
  };
}

// Whether each release has it, among those that have what it belongs to, and of which the index can tell.
function releasesBesideItsOwner(found, all) {
  const statesOf = (each) => storyOf(each).runs.flatMap(({ state, versions }) => versions.map(() => state));
  const parent = all.find((each) => each.name === found.name.replace(/\(\w+=\)$|\.\w+$/, ""));
  const [own, parents] = [statesOf(found), parent ? statesOf(parent) : []];
  const every = found.releases
    .map((version, at) => ({ version, has: "+~".includes(own[at]), isKnown: own[at] !== "?" }))
    .filter(({ has }, at) => has || parents[at] !== "-");
  const known = every.filter((each) => each.isKnown);
  // The latest releases may or may not pass it on from a new home.
  const hasMoved = !every.at(-1).isKnown;
  return hasMoved || known.every((each) => each.has) ? every : known;
}

// The first run of releases with it after the log's release, or else the last, as the first with it and the first without.
function spanNear(releases, found, installed = "9999") {
  const short = ({ version }) => asABound(version, found);
  const turns = releases.filter((each, at) => at === 0 || each.has !== releases[at - 1].has);
  const spans = turns.flatMap((each, at) =>
    each.has ? [{ since: at > 0 && short(each), until: turns[at + 1] && short(turns[at + 1]) }] : [],
  );
  return spans.find(({ since }) => since && compareVersions(found.owner, installed, since) < 0) ?? spans.at(-1);
}

// The installed release is from before the name came, or from after it went. Nothing if it should have the name.
function outOfRange(found, releases, library, log) {
  const { owner } = found;
  const installed = log.released[owner];
  const without = releases.filter((each) => !each.has).map((each) => each.version);
  const alike = releases.filter((each) => minorOf(each.version) === minorOf(installed ?? ""));
  const among = alike.length ? alike : releases;
  const standIn =
    installed && (among.findLast((each) => compareVersions(owner, each.version, installed) <= 0) ?? among[0]);
  const possible = installableOn(log, owner, without);
  const lacking = installed ? (standIn.has ? [] : [installed]) : possible.length ? possible : without;
  if (!lacking.length) return null;
  const { since, until } = spanNear(releases, found, log.versions[owner]);
  const isTooOld = !until || (since && compareVersions(owner, lacking[0], since) < 0);
  const isTooNew = until && compareVersions(owner, lacking.at(-1), until) >= 0;
  const range = present([isTooOld && `>=${since}`, until && `<${until}`]).join();
  const asker = ![owner, "pip"].includes(library) && library;
  const pin = moveLine(log, owner, range) ?? `Install ${owner}${range}, on a Python that it has wheels for.`;
  const newer = isTooNew && asker && (asker === "torch" ? reinstallLine : upgradeLine)(log, asker);
  const { movedTo } = storyOf(found);
  const need = isTooNew
    ? isTooOld
      ? `needs ${owner}${range}`
      : `was written for ${owner} before ${until}`
    : `needs ${owner} ${since} or later`;
  return {
    found,
    title: `${asker || "This code"} ${need}`,
    // An old torch is a far bigger move than a new release of its user.
    fixes: [
      ...(isOfTorchsFamily(owner) || owner === "triton" ? [newer, pin] : [pin, newer]),
      isTooNew && movedTo && `Use \`${movedTo}\` in its place.`,
    ],
    otherCauses: releases.every((each) => each.isKnown) ? [] : ["The index cannot tell of every release."],
  };
}

// The library asks a subclass, an override or an old pickle for something new of its own.
function outgrown(found, releases, { class: kind = "This code" }, log) {
  const { since } = spanNear(releases, found);
  const installed = log.versions[found.owner];
  if (!since || (installed && compareVersions(found.owner, installed, since) < 0)) return null;
  return {
    found,
    title: `${kind} is from before ${found.owner} ${since}`,
    fixes: [moveLine(log, found.owner, `<${since}`)],
  };
}
