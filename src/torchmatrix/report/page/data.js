// Reads what page_data.py wrote.

export const data = JSON.parse(document.getElementById("data").textContent);
export const { rows, columns, runs, looks } = data;
export const text = (number) => data.texts[number];
export const distinct = (items) => [...new Set(items)];

export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.has(key)) groups.set(key, []);
    groups.get(key).push(item);
  }
  return groups;
}

export function remembered(compute) {
  const known = new Map();
  return (key) => (known.has(key) ? known : known.set(key, compute(key))).get(key);
}

export const failures = new Map(data.failures.map((failure) => [failure.id, failure]));
export const rowsById = new Map(rows.map((row) => [row.id, row]));
for (const [number, row] of rows.entries()) Object.assign(row, { number, failure: failures.get(row.failure) });

// A case has one row, or one for each stack whose file it reads.
export const cases = new Map(
  [...groupBy(rows, (row) => row.caseId)].map(([id, own]) => [id, { ...own[0], id, rows: own }]),
);
const casesByFailure = groupBy(cases.values(), (each) => each.failure);
for (const failure of failures.values()) {
  failure.cases = casesByFailure.get(failure);
  failure.plain = failure.cases.find((each) => each.id === failure.id) ?? failure.cases[0];
}

// Runs side by side may each have a stack of one name, so a URL names a column by its key.
export const columnsByKey = new Map();
columns.forEach((column, number) => {
  const key = columnsByKey.has(column.name) ? `${column.name}~${number}` : column.name;
  Object.assign(column, { number, key, run: runs[column.run], versions: column.versions.map(text) });
  columnsByKey.set(key, column);
});
export const columnNamed = (name, run) => columns.find((each) => each.name === name && each.run === run);

// Name to version. It has no prototype, since a package may have any name.
export const heldBy = remembered((column) => {
  const held = Object.create(null);
  for (const [name, version] of column.packages.map((pin) => text(pin).split("=="))) held[name] = version;
  for (const name of ["python", "cuda"]) if (column[name]) held[name] = column[name];
  return held;
});
export const isConda = (column) => Object.keys(column.conda).length > 0;
export const realColumns = columns.filter(
  (column) => !column.standIn && !column.noDeps.length && column.packages.length,
);

const cells = data.cells.map((packed) => {
  if (!packed) return null;
  const [verdict, message, remark, blockedBy, accepted, where] = packed.slice(0, 6).map(text);
  const [repeat, others, expectedToFail, surprise, lost, forked] = packed.slice(6);
  return {
    verdict,
    message,
    remark,
    blockedBy,
    accepted,
    where,
    repeat,
    others,
    expectedToFail,
    surprise,
    lost,
    forked,
  };
});

export const cellAt = (row, column) => cells[column.cells[row.number]];
export const cachedDate = (row, column) => text(column.dates[row.number] ?? 0);

// As results/compact.py derives it.
export function repeatCommand(row, column) {
  const { repeat } = cellAt(row, column);
  if (repeat >= 0) return text(repeat);
  const quoted = (word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'"'"'`)}'`);
  const writer = row.writerInId || column.name;
  return `${column.command}${writer === column.name ? "" : ` ${quoted(writer)}`} --case ${quoted(row.id)}`;
}

export async function inflate(base64) {
  const bytes = Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}

// A published run keeps a traceback only for the first stack where a case ended that way.
export async function tracebackOf(row, column) {
  const details = row.details ? await inflate(row.details) : {};
  const { verdict, message } = cellAt(row, column);
  const own = details[column.number] || (column.problem?.message === message && column.problem.detail);
  if (own || !message) return { detail: own };
  const lender = columns.find((other) => {
    const cell = details[other.number] && other.run === column.run && cellAt(row, other);
    return cell && cell.verdict === verdict && cell.message === message;
  });
  return { detail: lender && details[lender.number], lender };
}
