// The first screen of a project's run: the releases that its tests pass on, and whether its declared range is true.

import { columnNamed, data, failures, rowsById, runs } from "./data.js";
import { code, copyable, element, heading, joined, pill, prose, quiet, region } from "./elements.js";
import { cellLink, failureLink, stackLink } from "./route.js";

const TEST_LOOKS = {
  passes: { symbol: "✓", tone: "good" },
  fails: { symbol: "✗", tone: "bad" },
  unclear: { symbol: "?", tone: "unsure" },
  "not tested": { symbol: "○", tone: "absent" },
};

export const projectHeading = () => heading(`${data.project.name} ${data.project.headline}`, data.project.scope);

export function projectCards() {
  const { stacks, on_the_range: notes, on_the_tests: remarks, is_range_false: isFalse } = data.project;
  return element(
    "div.cards",
    region("section.card", "Its tests", element("ul.items", stacks.map(testedItem)), remarks.map(projectNote)),
    notes.length > 0 &&
      region("section.card", isFalse ? "The declared range is false" : "The declared range", notes.map(projectNote)),
  );
}

function testedItem({ name, version, python, state, tests, case: caseId, why, remark }) {
  const [column, row] = [columnNamed(name, runs[0]), rowsById.get(caseId)];
  const facts = [column ? stackLink(column) : name, python && `Python ${python}`, tests, remark].filter(Boolean);
  return element(
    "li",
    element("p", pill(TEST_LOOKS[state], state), " ", version && element("b", `${data.project.package} ${version}`)),
    element("small", joined(facts, " · ")),
    why && element("p", column && row && [cellLink(row, column, caseId), ": "], element("span.message", why)),
  );
}

const projectNote = ({ said, line }) => [
  element(
    "p",
    said.map((part, index) => (index % 2 ? code(part) : part)),
  ),
  line && copyable(line, "Copy"),
];

export function failuresMet() {
  const { failures: met, package: name } = data.project;
  const item = ({ id, versions, places, fix, is_a_break: isSure }) =>
    element(
      "li",
      element(
        "p",
        pill(
          isSure ? TEST_LOOKS.fails : TEST_LOOKS.unclear,
          `${isSure ? "fails" : "may fail"} on ${name} ${versions.join(", ")}`,
        ),
        " ",
        failureLink(failures.get(id)),
      ),
      element("p", joined(places.map(code))),
      fix && quiet("Fix: ", prose(fix)),
    );
  return (
    met.length > 0 &&
    region(
      "section.card",
      "Known failures that its code can meet",
      quiet("Each was reproduced on those stacks by a short test of its own. The project's tests may not reach it."),
      element("ul.items", met.map(item)),
    )
  );
}
