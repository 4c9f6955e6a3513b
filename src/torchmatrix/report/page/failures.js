// The known failures: a list of version strips, and a view for each.

import { choice, ITEMS_TO_A_PAGE, matcher, Pager, searchBox } from "./controls.js";
import { cellAt, columns, data, distinct, failures, inflate, looks, remembered } from "./data.js";
import {
  anchor,
  bullets,
  code,
  collapsible,
  copyable,
  counted,
  element,
  fill,
  heading,
  joined,
  outsideLink,
  pill,
  present,
  prose,
  quiet,
  region,
  tag,
  unpacked,
} from "./elements.js";
import {
  conditionsOf,
  evidenceOf,
  failingForms,
  grade,
  isAControl,
  pinsThatMatter,
  reproductionsOf,
  runsOf,
} from "./judging.js";
import { PAIR, stacksByPair } from "./pairs.js";
import { asked, cellLink, failureLink, urlOf } from "./route.js";
import { boundaryInWords, distinctForms, fullStrip, shortStrip, stripKey, stripsOf } from "./strips.js";
import { CORE, describe } from "./versions.js";

const affected = (failure) => describe(failingForms(failure).flatMap(conditionsOf));

export function failuresView() {
  const list = element("ul.items");
  const rank = ({ plain }) =>
    Math.max(...pinsThatMatter(plain).map((name) => (CORE.includes(name) ? CORE.indexOf(name) : CORE.length)), 0);
  const all = [...failures.values()].sort((one, other) => rank(one) - rank(other));
  const draw = () => {
    const isFound = matcher(asked("q"), (each) => [
      each.id,
      each.title,
      each.cause,
      each.kind,
      each.triggers,
      affected(each),
    ]);
    const matching = all.filter(
      (each) =>
        isFound(each) &&
        ["", each.kind].includes(asked("kind")) &&
        (!asked("evidence") || asked("evidence") === evidenceOf(each)),
    );
    fill(
      list,
      pager.page(matching, all.length).map((failure) => element("li", failureSummary(failure))),
    );
  };
  const pager = new Pager("failures", 2 * ITEMS_TO_A_PAGE, draw, "first");
  const among = (values) => [["", "any"], ...values.map((value) => [value, value])];
  const controls = element(
    "div.controls",
    searchBox("Search", "q", "torch.load, numpy", draw),
    choice("Kind", "kind", among(distinct(all.map((each) => each.kind)).sort()), draw),
    choice("Evidence", "evidence", among(["measured", "reported"]), draw),
  );
  draw();
  return [
    heading(counted(all.length, "known failure"), "Each bar shows the versions that were tested, oldest first."),
    controls,
    pager.place,
    stripKey(),
    list,
  ];
}

export function failureSummary(failure) {
  const about = element(
    "div",
    element("h3", failureLink(failure)),
    quiet(grade(evidenceOf(failure)), " ", joined(present([failure.kind, affected(failure)]), " · ")),
  );
  const forms = distinctForms(failure).map(([form]) => form);
  const strips = forms.map((form) => [
    forms.length > 1 && element("small.form", prose(form.title)),
    stripsOf(form).map(shortStrip),
  ]);
  return element("div.failure", about, element("div", strips));
}

export function failureView() {
  const failure = failures.get(asked("id"));
  if (!failure) return heading("Not in this run", "This run has no known failure called ", code(asked("id")), ".");
  const evidence = evidenceOf(failure);
  const controls = failure.cases.filter(isAControl);
  const example = failingForms(failure)
    .toReversed()
    .flatMap(reproductionsOf)
    .findLast((each) => each.row);
  const isPaired = stacksByPair.size > 1 && pinsThatMatter(failure.plain).some((name) => PAIR.includes(name));
  return [
    heading(prose(failure.title), grade(evidence), " ", code(failure.id), ` · ${failure.kind}`),
    evidence === "reported" &&
      element(
        "p.notice",
        "Its sources report this failure. It has not been reproduced on a real stack, so a bar without red does not mean that you are safe.",
      ),
    example &&
      element(
        "p.message.quote",
        cellAt(example.row, example.column).message,
        " ",
        cellLink(example.row, example.column, "Traceback"),
      ),
    element("p.cause", prose(failure.cause)),
    region(
      "section",
      "Versions",
      stripKey(),
      distinctForms(failure).map(formOf),
      element(
        "p.links",
        anchor(urlOf("table", { cases: failure.id }), "In the table"),
        isPaired && anchor(urlOf("grid", { failure: failure.id }), "In the torch × transformers grid"),
      ),
    ),
    remedies(failure, trial, "h2"),
    controls.length > 0 &&
      region(
        "section",
        "Controls",
        quiet("A control runs the same code where it cannot fail. Its passes say nothing about this failure."),
        bullets(
          controls.map((each) => [anchor(urlOf("table", { cases: each.id }), code(each.id)), " ", prose(each.title)]),
        ),
      ),
    sourceOf(failure.plain),
  ];
}

function formOf([aCase, ...alike]) {
  const strips = stripsOf(aCase);
  const turns = strips.flatMap((strip) => strip.turns);
  return element(
    "div.card",
    element("h3", code(aCase.id), aCase.gpus > 0 && tag("needs a GPU")),
    element(
      "p",
      prose(aCase.title),
      " ",
      conditionsOf(aCase).length > 0 && [
        "It is expected to fail on ",
        element("b", describe(conditionsOf(aCase))),
        ".",
      ],
    ),
    alike.map((each) => quiet("Also as ", code(each.id), each.gpus > 0 && tag("needs a GPU"), ": ", prose(each.title))),
    strips.map(runsOf(aCase).length ? fullStrip : shortStrip),
    turns.length && bullets(turns.map(boundaryInWords)),
  );
}

// A workaround is tested where it ran on a stack on which the failure was red.
function trialsOf({ failure, rows: own }) {
  const isRed = (column) =>
    failure.cases.some((each) => each.rows.some((row) => cellAt(row, column)?.verdict === "known failure"));
  const red = columns.filter(isRed);
  const where = (isWanted) =>
    red.filter((column) => own.some((row) => cellAt(row, column) && isWanted(cellAt(row, column).verdict)));
  const [passed, failed] = [where((verdict) => verdict === "pass"), where((verdict) => looks[verdict].tone === "bad")];
  return { passed, failed, real: passed.filter((column) => !column.standIn).length };
}

export const isTested = remembered((workaround) => trialsOf(workaround).real > 0);

export function trial(workaround) {
  const { passed, failed, real } = trialsOf(workaround);
  return [
    real
      ? [" ", pill(looks.pass, `passed on ${counted(real, "affected stack")}`)]
      : tag(passed.length ? "passed on a stand-in only" : "not tested"),
    failed.length > 0 && [" ", pill(looks["known failure"], `failed on ${failed.length}`)],
  ];
}

export function remedies(failure, noteOn, level) {
  const tried = failure.cases
    .filter((each) => each.workaround)
    .map((each) => [prose(each.workaround), " ", element("span.quiet", "Cost: ", prose(each.cost)), noteOn(each)]);
  const workarounds = [...tried, ...failure.advice.map((advice) => [prose(advice), tag("not run here")])];
  return [
    failure.move.length && [
      element(level, "Versions that avoid it"),
      element(
        "p",
        "According to the catalogue, any of these pins avoids it: ",
        joined(failure.move.map(code), " or "),
        ".",
      ),
    ],
    workarounds.length && [element(level, "Workarounds"), bullets(workarounds)],
    failure.sources.length && [element(level, "Sources"), bullets(failure.sources.map(outsideLink))],
  ];
}

export function sourceOf({ file }) {
  const [path, packed] = data.files[file] ?? [];
  return (
    path &&
    collapsible("details.source", ["The case's source: ", code(path)], () =>
      unpacked(inflate(packed), (source) => copyable(source, "Copy")),
    )
  );
}
