// Paste an error: its cause and the fix. The text stays out of the URL, since it may be private.

import { afterTyping } from "./controls.js";
import { distinct, failures } from "./data.js";
import { explanationOf } from "./diagnoses.js";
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
  present,
  prose,
  quiet,
  unpacked,
  withAttributes,
} from "./elements.js";
import { failureSummary, remedies, trial } from "./failures.js";
import { compiled } from "./logs.js";
import { reasonInWords } from "./measured_pairs.js";
import { nameSummary } from "./names.js";
import { failureLink, urlOf } from "./route.js";

const LONGEST_ERROR = 200_000;
const LONGEST_QUOTE = 400;

export function errorView() {
  const results = withAttributes(element("div"), { role: "status" });
  const paste = withAttributes(element("textarea"), {
    rows: 8,
    placeholder: "A traceback, or a whole log. Add pip freeze or collect_env for a fix that fits your versions.",
    spellcheck: false,
  });
  const draw = () =>
    fill(
      results,
      paste.value.length > LONGEST_ERROR &&
        element("p.notice", `Only the last ${LONGEST_ERROR.toLocaleString("en")} characters were read.`),
      paste.value.trim() && unpacked(explanationOf(paste.value.slice(-LONGEST_ERROR)), explanationInFull),
    );
  return [
    heading("Find an error", "Nothing leaves this page."),
    element("label.field", element("span", "Paste the error"), afterTyping(paste, draw)),
    results,
  ];
}

const quotationOf = (line) => line && element("p.message.quote", line.text.trim().slice(0, LONGEST_QUOTE));

function explanationInFull({ log, causes, others, ruledOut }) {
  const untried = [...failures.values()].filter((failure) => !failure.wordings.every(compiled));
  const versions = Object.entries(log.versions).map((each) => each.join(" "));
  const items = (some) => element("ul.items", some.map(causeItem));
  const isCertain = causes[0]?.otherCauses.length === 0;
  return [
    untried.length > 0 &&
      element(
        "p.notice",
        "This browser cannot search for: ",
        joined(untried.map((failure) => failureLink(failure, failure.id))),
      ),
    element(
      "h2",
      isCertain
        ? "The cause"
        : causes.length
          ? counted(causes.length, "possible cause")
          : others.length
            ? "The cause of the last error is not known"
            : "Not an error that this page knows",
    ),
    causes.length
      ? items(causes)
      : [quotationOf(log.fatal?.error), element("p", "That says nothing about whether your versions are to blame.")],
    others.length > 0 &&
      collapsible(
        "details.findings",
        element("h2", `Elsewhere in the log: ${others.length}`),
        () => items(others),
        !causes.length,
      ),
    ruledOut.length > 0 && [
      element("h3", "The same message, but ruled out"),
      bullets(ruledOut.map(({ failure, whyNot }) => [failureLink(failure), `. ${whyNot}`])),
    ],
    versions.length > 0 &&
      element(
        "p",
        `The log shows ${versions.join(", ")}. `,
        log.versions.torch && anchor(urlOf("mine", log.versions), "Check them in My stack"),
      ),
    !isCertain &&
      quiet(
        code("torchmatrix explain LOG"),
        " knows more names and kinds of error, and ",
        code("torchmatrix doctor"),
        " examines the environment that failed.",
      ),
  ];
}

function causeItem({ title, failure, found, faults, line, cause, fixes, otherCauses }) {
  const [fix, ...alternatives] = distinct(present(fixes));
  const isACommand = (said) => /^(uv pip|pip|conda|export|unset) /.test(said);
  return element(
    "li",
    failure ? failureSummary(failure) : found ? nameSummary(found, title) : element("h3", title),
    quotationOf(line),
    cause && element("p.cause", prose(cause)),
    faults && bullets(faults.map(reasonInWords)),
    fix && (isACommand(fix) ? copyable(fix, "Copy") : element("p", element("b", "Fix: "), prose(fix))),
    alternatives.map((each) => quiet("Or: ", isACommand(each) ? code(each) : prose(each))),
    otherCauses.length > 0 && [element("h4", "Why this is not certain"), bullets(otherCauses.map(prose))],
    failure && collapsible("details", "Workarounds and sources", () => remedies(failure, trial, "h4")),
  );
}
