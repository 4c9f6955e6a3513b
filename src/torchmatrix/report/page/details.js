// What the dialog shows of one stack or one cell.

import { cachedDate, cellAt, columnNamed, repeatCommand, rowsById, text, tracebackOf } from "./data.js";
import { show } from "./dialog.js";
import {
  anchor,
  badge,
  bullets,
  code,
  copyable,
  element,
  prose,
  quiet,
  scrollingText,
  terms,
  unpacked,
} from "./elements.js";
import { remedies, sourceOf } from "./failures.js";
import { isAControl } from "./judging.js";
import { caveats, healthBadge, pinsToCopy, reasons } from "./pins.js";
import { cellLink, failureLink, stackLink, urlOf } from "./route.js";

function standInNotice({ standIn }) {
  return standIn && element("p.notice", element("b", `Stand-in: ${standIn[0]}.`), " ", standIn[1]);
}

function noDepsNotice({ noDeps }) {
  const said = "Installed as by pip install --no-deps, so a failure here says nothing about versions that go together.";
  return noDeps.length > 0 && element("p.notice", element("b", `no-deps: ${noDeps.join(", ")}.`), " ", said);
}

export function showStack(column) {
  const { name, notes, versions, facts, packages } = column;
  show(
    name,
    name,
    quiet(versions.join(", ")),
    element("p", healthBadge(column), " ", reasons(column, 10)),
    element("p", caveats(column), " ", anchor(urlOf("table", { only: column.key }), "Every verdict")),
    standInNotice(column),
    noDepsNotice(column),
    notes.map((note) => element("p.notice", note)),
    text(column.pinned) && !column.noDeps.length && pinsToCopy(column),
    terms(facts.map((fact) => fact.map(text))),
    packages.length && [element("h3", "Installed"), scrollingText(packages.map(text).join("\n"))],
  );
}

export function showCell(row, column) {
  const cell = cellAt(row, column);
  const cause = rowsById.get(cell.blockedBy);
  const writer = row.writer && columnNamed(row.writer, column.run);
  const repeat = repeatCommand(row, column);
  show(
    `${row.id} on ${column.name}`,
    [code(row.id), " on ", stackLink(column)],
    row.title && quiet(prose(row.title)),
    element("p", badge(cell.verdict), " ", remarks(cell)),
    standInNotice(column),
    noDepsNotice(column),
    isAControl(row) && element("p.notice", element("b", "A control."), " Its pass says nothing about the failure."),
    row.writer && element("p", "It reads the file that ", writer ? stackLink(writer) : row.writer, " wrote."),
    cell.message && element("p.message", cell.message),
    cause && cellAt(cause, column) && element("p", "The cause: ", cellLink(cause, column, cause.id)),
    dispute(cell),
    row.workaround &&
      element("p", element("b", "Workaround: "), prose(row.workaround), element("b", " Cost: "), prose(row.cost)),
    unpacked(tracebackOf(row, column), ({ detail, lender }) => [
      lender && quiet(`This traceback is from ${lender.name}, where the case ended with the same message.`),
      detail && scrollingText(detail),
    ]),
    row.failure && element("p", "Known failure: ", failureLink(row.failure)),
    explanation(row, column, cell),
    repeat && [element("h3", "Repeat it"), copyable(repeat, "Copy")],
    sourceOf(row),
    quiet(provenance(row, column, cell)),
  );
}

function dispute({ verdict, where, others }) {
  const side = ([said, message, host, detail]) => [
    badge(said),
    ` on ${host}`,
    message && element("p.message", message),
    detail && scrollingText(detail),
  ];
  return (
    others.length &&
    element(
      "div.notice",
      element("b", "Hosts disagree."),
      " The table shows the worst verdict.",
      bullets([[verdict, "", where], ...others.map((other) => other.map(text))].map(side)),
    )
  );
}

function remarks(cell) {
  const expectation = cell.expectedToFail ? "fail with the known error" : "pass";
  return [
    cell.surprise && [element("b", "A surprise:"), ` it was expected to ${expectation}. `],
    cell.verdict === "not run" &&
      (cell.expectedToFail ? "Reported to fail on these versions; not measured. " : "This is not a pass. "),
    cell.lost && element("b", "It passed before on this host. "),
    cell.accepted && [element("b", "Accepted:"), ` ${cell.accepted}`],
  ];
}

function provenance(row, column, cell) {
  const date = cachedDate(row, column);
  return [
    `From ${cell.where || `the run of ${column.run.started} on ${column.run.hosts[0]}`}. `,
    date && `This result is from the cache, and was measured ${date}. `,
    cell.forked && "It ran in a forked process, not in a fresh interpreter.",
  ];
}

function explanation(row, column, { verdict }) {
  const { failure } = row;
  if (!failure || row.workaround || !["known failure", "hang", "flaky", "not run"].includes(verdict)) return null;
  const here = (workaround) => {
    const own = workaround.rows.find((other) => !other.writer || other.writer === row.writer);
    return own && cellAt(own, column) && [" On this stack: ", badge(cellAt(own, column).verdict)];
  };
  return [
    element("h3", verdict === "known failure" ? "Cause" : "What this case looks for"),
    element("p", prose(failure.cause)),
    remedies(failure, here, "h3"),
  ];
}
