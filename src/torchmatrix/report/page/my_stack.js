// My stack: what is broken on versions that the visitor gives, and the nearest working stack.

import { commandFor, isAFault, rangeIn, releasesIn, settled, workingAlternatives } from "./alternatives.js";
import { indexedPackages, pythonsFor, releaseOf, releasesOf } from "./builds.js";
import { cellsBySubject, compatibilityOf } from "./compatibility.js";
import { afterTyping, choice } from "./controls.js";
import { cases, data, distinct, heldBy, remembered, text } from "./data.js";
import {
  anchor,
  asOneList,
  bullets,
  code,
  collapsible,
  copyable,
  counted,
  element,
  fill,
  heading,
  joined,
  present,
  prose,
  quiet,
  region,
  tag,
  withAttributes,
} from "./elements.js";
import { isTested } from "./failures.js";
import { versionMove } from "./history.js";
import { installAnswer } from "./install.js";
import {
  conditionsOf,
  failingForms,
  grade,
  isACircumstance,
  judge,
  only,
  pinsThatMatter,
  reproductionsOf,
} from "./judging.js";
import { capabilityOf, gpuOptions, ranOn } from "./kernels.js";
import { avoids, nearestWorkingStack } from "./nearest.js";
import { buildNamedIn, cudaSpelled, LONGEST_PASTE, readPins } from "./pasted.js";
import { broughtBy, caveats, failuresOn, HEALTH_LOOKS, healthInWords, pinsToCopy } from "./pins.js";
import { asked, failureLink, remember, stackLink, urlOf } from "./route.js";
import { assess, isBrokenFor, judgedAmong, outcomeOf, verdictCard } from "./verdict.js";
import { CORE, inWords, isSame, measuredVersions, minorOf, WRITER } from "./versions.js";

const FIRST_FIELDS = ["python", "torch", "torchvision", "transformers", "numpy", "cuda", "driver"];
const MOST_EXPANDED = 12;

export const fieldNames = remembered(() =>
  distinct([
    ...FIRST_FIELDS,
    ...[
      ...indexedPackages,
      ...cellsBySubject.keys(),
      ...[...cases.values()].flatMap((each) => [
        ...pinsThatMatter(each),
        ...(conditionsOf(each).length ? each.record.needs : []),
        ...(each.failure?.blocks ?? []),
      ]),
    ].sort(),
  ]).filter((name) => !name.startsWith(WRITER)),
);
const isAVersion = (name, typed) =>
  /^\d+(\.\d+)*(\.?(a|b|rc|post|dev)\d+)*(\+[\w.]+)?$/.test(typed) ||
  (name === "cuda" && ["cpu", "rocm", "xpu"].includes(typed));

const canSettle = (name, range) =>
  rangeIn(name, range) !== undefined && releasesIn(name, rangeIn(name, range)).length > 0;

// collect_env and `nvidia-smi -L` name each GPU after its number.
function withGpu({ notes, unread, ...read }, pasted) {
  const named = [
    ...pasted.matchAll(
      /(?:^|configuration:)[ \t]*(?:GPU \d+|GPU models and configuration|- GPU type):[ \t]*(?!GPU|Could|No CUDA)([^\s(][^\n(]{0,80})/gm,
    ),
  ].map(([, name]) => name.trim());
  const [capability, ...others] = distinct(named.map(capabilityOf));
  if (!named.length || (capability && !others.length)) return { ...read, notes, unread, capability };
  const why = others.length ? "are of several kinds" : "is not known";
  return {
    ...read,
    unread: [...unread, "gpu"],
    notes: [...notes, `${asOneList(distinct(named))} ${why}. Choose a GPU below.`],
  };
}

export function mineView() {
  const names = fieldNames();
  const [verdict, details] = [element(names.some(asked) ? "div.first" : "div"), element("div")];
  const pasteNotes = withAttributes(element("div"), { role: "status" });
  const draw = () => {
    const [first, ...rest] = findings(names);
    fill(verdict, first);
    fill(details, rest);
  };
  const inputs = new Map(
    names.map((name) => {
      const input = withAttributes(element("input"), {
        list: `versions-${name}`,
        value: asked(name),
        placeholder: "not given",
        autocapitalize: "off",
        autocomplete: "off",
      });
      return [
        name,
        afterTyping(input, () => {
          remember({ [name]: input.value.trim() });
          draw();
        }),
      ];
    }),
  );
  const field = (name) => {
    const options = (releasesOf(name).length ? releasesOf(name).map((each) => each.version) : measuredVersions(name))
      .toReversed()
      .map((value) => withAttributes(element("option"), { value }));
    return element(
      "label.field",
      element("span", name),
      inputs.get(name),
      withAttributes(element("datalist", options), { id: `versions-${name}` }),
    );
  };
  const more = collapsible(
    "details",
    "More packages",
    () => element("div.fields", names.slice(FIRST_FIELDS.length).map(field)),
    true,
  );
  const showMoreIfUsed = () => (more.open = names.slice(FIRST_FIELDS.length).some(asked));
  const paste = withAttributes(element("textarea"), {
    rows: 4,
    placeholder: "requirements.txt, pip freeze, conda list, a lock or collect_env",
    spellcheck: false,
  });
  let pasted = {};
  afterTyping(paste, () => {
    const {
      versions: exact,
      ranges,
      notes,
      unread = [],
      capability,
    } = paste.value.length > LONGEST_PASTE
      ? { versions: {}, notes: ["That is too long to read."] }
      : withGpu(readPins(paste.value, names, canSettle), paste.value);
    // To pip, ==2.1 is 2.1.0, while 2.1 in a field is any 2.1.x.
    const inFull = ([name, version]) => [
      name,
      /^\d+\.\d+$/.test(version) ? (releaseOf(name, version)?.version ?? version) : version,
    ];
    const versions = { ...ranges, ...Object.fromEntries(Object.entries(exact).map(inFull)) };
    // A field changes only if the paste now says something else of it, and what was typed there since is not emptied.
    for (const [name, input] of inputs)
      if (versions[name] !== pasted[name] && (versions[name] || input.value === pasted[name]))
        input.value = versions[name] ?? "";
    const select = gpu.querySelector("select");
    if (capability !== pasted.gpu && (capability || select.value === pasted.gpu)) select.value = capability ?? "";
    pasted = { ...versions, gpu: capability };
    remember({ gpu: select.value });
    remember({
      ...Object.fromEntries([...inputs].map(([name, input]) => [name, input.value.trim()])),
      unread: unread.join(" "),
    });
    fill(
      pasteNotes,
      paste.value &&
        quiet(
          `Read ${counted(Object.keys(versions).length, "version")}. Packages that have no field here are not checked.`,
        ),
      notes.map((note) => element("p.notice", note)),
    );
    showMoreIfUsed();
    draw();
  });
  const gpu = choice("GPU", "gpu", [["", "not given"], ["none", "none"], ...gpuOptions()], draw);
  fill(
    pasteNotes,
    unreadNames(names).map((name) =>
      element("p.notice", `What was pasted about ${name} was not read, so it is not checked.`),
    ),
  );
  showMoreIfUsed();
  draw();
  const form = element(
    "div.card",
    element("label.field", element("span", "Paste your pins"), paste),
    pasteNotes,
    element("div.fields", FIRST_FIELDS.map(field), gpu),
    names.length > FIRST_FIELDS.length && more,
  );
  return [
    heading("My stack", "Choose versions, or paste them. Nothing leaves this page, and its URL keeps your choice."),
    element("div.beside", form, verdict, details),
  ];
}

const unreadNames = (names) =>
  asked("unread")
    .split(" ")
    .filter((name) => [...names, "gpu"].includes(name) && !asked(name));

// The verdict first, and then the details.
function findings(names) {
  const typed = (name) =>
    (name === "cuda" && cudaSpelled(asked(name))) || asked(name).replace(/^(==|v)(?=\d[^,]*$)/, "");
  const mistyped = names.filter(
    (name) => typed(name) && !isAVersion(name, typed(name)) && !canSettle(name, typed(name)),
  );
  if (mistyped.length)
    return [
      mistyped.map((name) =>
        element(
          "p.notice",
          `${name}: “${asked(name)}” is not a version, such as 2.1.2, or a range with a known release in it.`,
        ),
      ),
    ];
  const { driver, ...given } = Object.fromEntries(names.filter(asked).map((name) => [name, typed(name)]));
  const versions = settled(given);
  if (
    data.grid &&
    asked("gpu") &&
    asked("gpu") !== "none" &&
    Object.keys(versions).every((name) => name === "python")
  ) {
    const more = anchor(urlOf("install", { gpu: asked("gpu"), driver }), "Add packages");
    return [installAnswer(), element("p", more, ", or give a torch version to see what is broken on it.")];
  }
  if (!Object.keys(versions).length)
    return [element("p.placeholder", "Give at least a torch version to see what is broken.")];
  const build = buildNamedIn(versions.torch ?? "");
  if (build) versions.cuda ??= build;
  if (build && !isSame("cuda", build, versions.cuda))
    return [element("p.notice", `torch ${versions.torch} is not the build for cuda ${versions.cuda}.`)];
  const found = assess(versions, { gpu: asked("gpu"), driver, unread: unreadNames(names) });
  const { broken, fails, unknown, absent, passes } = found;
  const isTicked = (each) => asked("avoid").split(" ").includes(each.failure.id);
  const finding = (each) => findingItem(each, versions);
  const group = (title, lead, items, draw, isOpen) =>
    items.length > 0 &&
    collapsible(
      "details.findings",
      element("h2", `${title}: ${items.length}`),
      () => [
        quiet(lead),
        element(
          "ul.items",
          items.map((item) => element("li", draw(item))),
        ),
      ],
      isOpen,
    );
  const green = element("div");
  const ways = alternativesCard(found);
  const drawGreen = () =>
    fill(
      green,
      (fails.some(isTicked) || !(ways || found.kernelless.length || needsNoMove(found))) &&
        workingStackCard(found, [...broken, ...fails.filter(isTicked)]),
    );
  drawGreen();
  const lacking = distinct(unknown.flatMap((each) => each.missing ?? [])).filter((name) => !name.startsWith(WRITER));
  return [
    [verdictCard(found, given), ways],
    group("Broken as installed", "These happen whatever your code does.", broken, finding, true),
    green,
    group(
      "Breaks code that uses it",
      "Tick those that affect your code, to get the nearest stack that avoids them.",
      fails,
      (each) => [avoidBox(each.failure, drawGreen), finding(each)],
      fails.length <= MOST_EXPANDED || fails.some(isTicked),
    ),
    group(
      "Cannot tell",
      ["These are not passes. ", lacking.length > 0 && `If you have them, give the versions of ${lacking.join(", ")}.`],
      unknown,
      finding,
    ),
    group("About packages that you did not give", "Give their versions to have these checked.", absent, finding),
    group("Not expected here", "Only those marked as measured were run on these versions.", passes, finding),
  ];
}

// A failure that the map reproduced is more than a report, though these very versions were not run.
function evidenceFor({ form, state, evidence, why }, versions) {
  const sentence = (said) => ` ${said[0].toUpperCase()}${said.slice(1)}.`;
  const matter = pinsThatMatter(form);
  const differing = (each) =>
    matter.filter((name) => name in versions && !isSame(name, each.versions[name] ?? "", versions[name]));
  const gap = (each) =>
    differing(each).reduce(
      (sum, name) => sum + 1 + (minorOf(each.versions[name] ?? "") !== minorOf(versions[name])),
      0,
    );
  const [nearest] =
    state === "fails" && evidence === "reported"
      ? reproductionsOf(form).sort((one, other) => gap(one) - gap(other))
      : [];
  if (!nearest) return [grade(evidence), sentence(why)];
  const where = present(
    matter.map((name) => name in nearest.versions && `${inWords(name)} ${nearest.versions[name]}`),
  ).join(" with ");
  return [
    grade(gap(nearest) ? "measured elsewhere" : "measured"),
    sentence(`reproduced on ${where || nearest.name}, and ${why}`),
  ];
}

function findingItem(judged, versions) {
  const { failure, form, state } = judged;
  const moves = failure.move.length > 0 && [" Move to ", joined(failure.move.map(code), " or "), "."];
  const workarounds = failure.cases.filter((each) => each.workaround && state === "fails" && isTested(each));
  return element(
    "div",
    failureLink(failure),
    form.gpus > 0 && tag("on a GPU"),
    quiet(evidenceFor(judged, versions), state !== "passes" && moves),
    workarounds.map((each) =>
      quiet(element("b", "Tested workaround: "), prose(each.workaround), " Cost: ", prose(each.cost)),
    ),
  );
}

function avoidBox(failure, redraw) {
  const box = withAttributes(element("input"), { type: "checkbox", "aria-label": `Avoid ${failure.id}` });
  const others = () => present(asked("avoid").split(" ")).filter((id) => id !== failure.id);
  box.checked = asked("avoid").split(" ").includes(failure.id);
  box.onchange = () => {
    remember({ avoid: [...others(), ...(box.checked ? [failure.id] : [])].join(" ") });
    redraw();
  };
  return box;
}

// Of the packages that a stack pins, only those that the visitor has or gets anyway.
export function pinsFor(column, versions, unwanted) {
  const needed = unwanted.flatMap(failingForms).flatMap(pinsThatMatter);
  const pinned = text(column.pinned).split(" ");
  const brought = pinned.filter((name) => broughtBy(Object.keys(versions)).includes(name));
  return distinct([...brought, ...Object.keys(versions), ...needed]);
}

// Nothing is broken, and the grid saw their torch work with each other core package among them.
function needsNoMove(found) {
  const core = only((name) => CORE.includes(name), found.versions);
  const isSound = data.grid && core.torch && compatibilityOf(core).status === "works";
  return (
    isSound &&
    !found.conflicts.length &&
    outcomeOf(found).look !== HEALTH_LOOKS.broken &&
    !found.together.reasons.some(isAFault)
  );
}

// Each keeps every version but one, and that one's partners.
export function waysOutOf({ versions, together, capability, driver }) {
  const judged = together.reasons.some(isAFault) && judgedAmong(versions);
  const others = only((name) => !(judged && name in judged), versions);
  const isSound = (pins) =>
    outcomeOf(assess({ ...others, ...pins }, { gpu: capability, driver })).look !== HEALTH_LOOKS.broken;
  return judged && !["rocm", "xpu"].includes(versions.cuda) ? workingAlternatives(judged, isSound) : [];
}

function alternativesCard(found) {
  const ways = waysOutOf(found);
  const way = ({ moved, pins, extraPins }, index) => [
    element(
      "p.moves",
      index > 0 && "Or ",
      Object.entries(moved).map(([name, version]) => versionMove(name, found.versions[name], version)),
      anchor(
        urlOf("mine", {
          ...only((name) => name !== "cuda", found.versions),
          ...pins,
          gpu: found.capability,
          driver: found.driver,
        }),
        "Check it",
      ),
    ),
    copyable(commandFor(pins, extraPins), "Copy"),
    !pins.python &&
      quiet(`It has wheels for Python ${distinct([pythonsFor(pins)[0], pythonsFor(pins).at(-1)]).join(" to ")}.`),
  ];
  return (
    ways.length > 0 &&
    region(
      "section.card",
      `The smallest change that ${ways[0].status === "works" ? "works" : "is not known to fail"}`,
      ways.map(way),
    )
  );
}

function workingStackCard(found, avoided) {
  const { versions, capability, driver, broken, fails, same } = found;
  const unwanted = avoided.map((each) => each.failure);
  const staysPut = same.some((column) => column.brokenFor.length && !isBrokenFor(column, versions));
  if (staysPut && !unwanted.length && outcomeOf(found).look !== HEALTH_LOOKS.broken) return null;
  const column = nearestWorkingStack(versions, unwanted, capability, driver);
  const demands = present([
    unwanted.length &&
      `passed ${unwanted.length === 1 ? "that failure's cases" : `the cases of those ${unwanted.length} failures`}`,
    capability && "has kernels for your GPU",
    driver && "suits your driver",
  ]);
  if (!column)
    return region(
      "section.card",
      "Nearest working stack",
      element("p.notice", `No measured stack ${asOneList(["is healthy", ...demands])}.`),
    );
  const held = heldBy(column);
  const moves = Object.keys(versions).filter(
    (name) => !isACircumstance(name) && !isSame(name, held[name] ?? "", versions[name]),
  );
  const listed = [...broken, ...fails].map((each) => each.failure);
  const left = listed.filter((failure) => !avoids(column, failure, versions));
  const fixed = listed.length - left.length;
  const brought = failuresOn(column).filter((failure) =>
    failingForms(failure).every((form) => judge(form, versions).state === "passes"),
  );
  return region(
    "section.card",
    "Nearest working stack",
    element("p", stackLink(column), ` ${asOneList([`was measured ${healthInWords(column)}`, ...demands])}.`),
    capability &&
      !ranOn(column, capability) &&
      element("p.notice", "It was not run on such a GPU. Its kernels are those that the build lists."),
    moves.length
      ? element(
          "p.moves",
          moves.map((name) =>
            name in held
              ? versionMove(name, versions[name], held[name])
              : element("span.notice", `It was measured without ${name}.`),
          ),
        )
      : element("p", "It has the versions that you gave."),
    left.length > 0 &&
      collapsible(
        "details.notice",
        `It is known to fix ${fixed || "none"} of the ${counted(listed.length, "failure")} listed here. Tick one below to look for a stack without it.`,
        () => ["These remain, or were not run on it:", bullets(left.map((failure) => failureLink(failure)))],
      ),
    pinsToCopy(column, pinsFor(column, versions, unwanted)),
    quiet(caveats(column)),
    brought.length > 0 &&
      collapsible(
        "details.notice",
        `The move brings ${counted(brought.length, "known failure")} that your versions do not have.`,
        () => bullets(brought.map((failure) => failureLink(failure))),
      ),
  );
}
