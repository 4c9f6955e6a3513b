// The one dialog, which shows the cell, stack or pair of versions that the URL names.
const dialog = byId("dialog");
dialog.addEventListener("click", (event) => event.target === dialog && closeDialog());
dialog.oncancel = (event) => (event.preventDefault(), closeDialog());

function closeDialog() {
  history.replaceState(null, "", urlHere());
  dialog.close();
}

function syncDialog() {
  const [row, on, column] = [rowsById.get(asked("cell")), ...["on", "stack"].map((key) => columnsByKey.get(asked(key)))];
  if (row && on && cellAt(row, on)) showCell(row, on);
  else if (column) showStack(column);
  else if (asked("pair")) showPair(...asked("pair").split(" "));
  else if (DIALOG_KEYS.some(asked)) show("Not in this run", "Not in this run", element("p", "This run has no ", code(asked("stack") || `${asked("cell")} on ${asked("on")}`), ". That is not a pass."));
  else dialog.close();
}

function show(label, title, ...content) {
  const close = button("button.plain.close", "Close", closeDialog);
  fill(dialog, element("div", close, element("h2", title), content));
  dialog.setAttribute("aria-label", label);
  if (!dialog.open) dialog.showModal();
  close.focus();
}

function standInNotice({ standIn }) {
  return standIn && element("p.notice", element("b", `Stand-in: ${standIn[0]}.`), " ", standIn[1]);
}

function showStack(column) {
  const { name, notes, versions, facts, packages } = column;
  show(
    name,
    name,
    quiet(versions.join(", ")),
    element("p", standingBadge(column), " ", reasons(column, 10)),
    element("p", caveats(column), " ", anchor(urlOf("table", { only: column.key }), "Every verdict")),
    standInNotice(column),
    notes.map((note) => element("p.notice", note)),
    text(column.pinned) && pinsToCopy(column),
    terms(facts.map((fact) => fact.map(text))),
    packages.length && [element("h3", "Installed"), scrollingText(packages.map(text).join("\n"))],
  );
}

function showCell(row, column) {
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
    row.writer && element("p", "It reads what ", writer ? stackLink(writer) : row.writer, " wrote."),
    cell.message && element("p.message", cell.message),
    cause && cellAt(cause, column) && element("p", "The cause: ", cellLink(cause, column, cause.id)),
    dispute(cell),
    row.workaround && element("p", element("b", "Workaround: "), prose(row.workaround), element("b", " Cost: "), prose(row.cost)),
    unpacked(tracebackOf(row, column), ({ detail, lender }) => [
      lender && quiet(`This traceback is from ${lender.name}, where the case ended with the same message.`),
      detail && scrollingText(detail),
    ]),
    row.failure && element("p", "A case of: ", failureLink(row.failure)),
    explanation(row, column, cell),
    repeat && [element("h3", "Repeat it"), copyable(repeat, "Copy")],
    sourceOf(row),
    quiet(provenance(row, column, cell)),
  );
}

function dispute({ verdict, where, others }) {
  const side = ([said, message, host, detail]) => [badge(said), ` on ${host}`, message && element("p.message", message), detail && scrollingText(detail)];
  return others.length && element("div.notice", element("b", "Hosts disagree."), " The table shows the worst verdict.", bullets([[verdict, "", where], ...others.map((other) => other.map(text))].map(side)));
}

function remarks(cell) {
  const expectation = cell.expectedToFail ? "end in the known failure" : "pass";
  return [
    cell.surprise && [element("b", "A surprise:"), ` it was expected to ${expectation}. `],
    cell.verdict === "not run" && (cell.expectedToFail ? "Reported to fail on these versions; not measured. " : "This is not a pass. "),
    cell.lost && element("b", "It passed before on this host. "),
    cell.accepted && [element("b", "Accepted:"), ` ${cell.accepted}`],
  ];
}

function provenance(row, column, cell) {
  const date = recalledDate(row, column);
  return [
    `From ${cell.where || `the run of ${column.run.started} on ${column.run.hosts[0]}`}. `,
    date && `Recalled from the result cache: measured ${date}. `,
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
  return [element("h3", verdict === "known failure" ? "Cause" : "What this case looks for"), element("p", prose(failure.cause)), remedies(failure, here, "h3")];
}
