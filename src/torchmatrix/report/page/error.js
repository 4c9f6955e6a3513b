// Paste an error: the failures whose signature it holds. The text stays out of the URL, since it may be private.

import { afterTyping } from "./controls.js";
import { data, failures } from "./data.js";
import { compiled, diagnosesOf, diagnosisItems } from "./diagnoses.js";
import {
  bullets,
  code,
  counted,
  element,
  fill,
  heading,
  joined,
  prose,
  quiet,
  unpacked,
  withAttributes,
} from "./elements.js";
import { failureSummary, remedies, trial } from "./failures.js";
import { failureLink } from "./route.js";

const LONGEST_ERROR = 200_000;
// biome-ignore lint/suspicious/noControlCharactersInRegex: a terminal's colour codes start with one.
const COLOUR_CODES = /\x1b\[[0-9;?]*[A-Za-z]/g;

// As in explain/matching.py, neither text nor patterns have white space, so it does not matter where lines were wrapped.
function matchesIn(pasted) {
  const lines = pasted.slice(-LONGEST_ERROR).split("\n");
  const pieces = lines.map((line) => line.replace(/[\s`│]+|\\(?=[_*[\]<>`])/g, ""));
  const whole = pieces.join("");
  const hasFrames = /\.py(",line|:)\d/.test(whole);
  const search = (patterns) => patterns.map((pattern) => compiled(pattern)?.exec(whole)).find(Boolean);
  const lineAt = (index) => {
    let end = 0;
    return (
      lines.find((_, number) => {
        end += pieces[number].length;
        return end > index;
      }) ?? ""
    );
  };
  return [...failures.values()]
    .flatMap((failure) => {
      const found = search(failure.wordings);
      const isConfirmed = Boolean(found && search(failure.confirmedBy));
      const needsContext = !isConfirmed && failure.context.length > 0 && (hasFrames || !failure.isPossibleAlone);
      const isUnlikely = found && Boolean(search(failure.unless) || (needsContext && !search(failure.context)));
      return found
        ? [
            {
              failure,
              isUnlikely,
              isConfirmed,
              line: lineAt(found.index).trim().slice(0, 400),
              length: found[0].length,
            },
          ]
        : [];
    })
    .sort((one, other) => other.isConfirmed - one.isConfirmed || other.length - one.length);
}

export function errorView() {
  const results = withAttributes(element("div"), { role: "status" });
  const paste = withAttributes(element("textarea"), {
    rows: 8,
    placeholder: "A traceback, or a whole log",
    spellcheck: false,
  });
  const draw = () => {
    const pasted = paste.value.replace(COLOUR_CODES, "");
    const diagnoses = data.errors ? diagnosesOf(pasted).then(diagnosisItems) : Promise.resolve([]);
    fill(results, pasted.trim() && unpacked(diagnoses, (items) => errorFindings(pasted, items)));
  };
  return [
    heading("Find an error", "Nothing leaves this page."),
    element("label.field", element("span", "Paste the error"), afterTyping(paste, draw)),
    results,
  ];
}

function errorFindings(pasted, diagnoses) {
  const all = matchesIn(pasted);
  const [matches, unlikely] = [false, true].map((wanted) => all.filter((each) => each.isUnlikely === wanted));
  const untried = [...failures.values()].filter((failure) => !failure.wordings.every(compiled));
  const explain = [
    code("torchmatrix explain LOG"),
    " also reads the traceback and the versions in a log, and fits its fix to them.",
  ];
  return [
    pasted.length > LONGEST_ERROR &&
      element("p.notice", `Only the last ${LONGEST_ERROR.toLocaleString("en")} characters were searched.`),
    untried.length > 0 &&
      element(
        "p.notice",
        "This browser cannot search for: ",
        joined(untried.map((failure) => failureLink(failure, failure.id))),
      ),
    element(
      "h2",
      matches.length
        ? `Possible: ${counted(matches.length, "known failure")}`
        : diagnoses.length
          ? `Possible: ${counted(diagnoses.length, "cause")}`
          : unlikely.length
            ? "Only the message matches"
            : "Not a failure that this page knows",
    ),
    quiet(
      all.length || diagnoses.length
        ? "Only the wording matches, and other causes can give the same message. Compare your versions. "
        : "No known error message matches. That says nothing about whether your versions are to blame. ",
      explain,
    ),
    element("ul.items", matches.map(possibility), diagnoses),
    unlikely.length > 0 && [
      element("p", "These have the same message, but the rest of what you pasted does not point to them:"),
      bullets(unlikely.map(({ failure }) => failureLink(failure))),
    ],
  ];
}

function possibility({ failure, line, isConfirmed }) {
  const others = !isConfirmed &&
    failure.otherCauses.length > 0 && [
      element("h4", "Other causes of the same message"),
      bullets(failure.otherCauses.map(prose)),
    ];
  return element(
    "li",
    failureSummary(failure),
    element("p.message.quote", line),
    element("p.cause", prose(failure.cause)),
    others,
    remedies(failure, trial, "h4"),
  );
}
