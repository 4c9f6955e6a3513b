// What changed at each run, and which packages moved with it.

import { ITEMS_TO_A_PAGE, pagedList } from "./controls.js";
import { cellAt, columnsByKey, data, groupBy, inflate, rowsById } from "./data.js";
import {
  anchor,
  code,
  collapsible,
  counted,
  element,
  heading,
  joined,
  pill,
  present,
  quiet,
  tag,
  unpacked,
} from "./elements.js";
import { asked, cellLink, failureLink, stackLink, urlOf } from "./route.js";

const CHANGE_KINDS = {
  "turned red": { symbol: "✗", tone: "bad" },
  "no longer measured": { symbol: "○", tone: "unsure" },
  "turned green": { symbol: "✓", tone: "good" },
  changed: { symbol: "~", tone: "unsure" },
  "newly measured": { symbol: "+", tone: "absent" },
};
const MOST_NAMED = 6;

const toTheMinute = (timestamp) => `${timestamp.slice(0, 16).replace("T", " ")} UTC`;
export const versionMove = (name, before, after) =>
  element("span.move", `${name} ${before ?? "absent"} → `, element("b", after ?? "absent"));
const someOf = (items, most = MOST_NAMED) => [
  joined(items.slice(0, most)),
  items.length > most && ` and ${items.length - most} more`,
];
const linkedStack = (name) => (columnsByKey.has(name) ? stackLink(columnsByKey.get(name)) : name);

export function changeCounts({ counts, compared, added_stacks: added, removed_stacks: removed }) {
  const parts = present([
    Object.entries(CHANGE_KINDS).map(([turn, look]) => counts[turn] && pill(look, `${counts[turn]} ${turn}`)),
    added.length && pill(CHANGE_KINDS["newly measured"], counted(added.length, "new stack")),
    removed.length && pill(CHANGE_KINDS["no longer measured"], counted(removed.length, "removed stack")),
    !compared && "No case has a verdict on the same stack in both runs.",
  ]);
  return element("span.counts", parts.length ? parts : "No verdict changed.");
}

// One case that changed the same way on several stacks. What moved in all of them is the suspect.
export const changeGroups = (entry) => [
  ...groupBy(entry.changes, (each) => JSON.stringify([each.turn, each.case, each.before, each.after])).values(),
];

export function changeItem(entry, group, most) {
  const [{ turn, case: caseId, before, after, message }] = group;
  const [row, isLatest] = [rowsById.get(caseId), entry === data.latest];
  const place = ({ stack }) =>
    isLatest && row && columnsByKey.has(stack) && cellAt(row, columnsByKey.get(stack))
      ? cellLink(row, columnsByKey.get(stack), stack)
      : stack;
  const suspects = entry.moves.filter((move) => group.every((change) => move.stacks.includes(change.stack)));
  return [
    element(
      "p",
      pill(CHANGE_KINDS[turn], turn),
      " ",
      row?.failure ? failureLink(row.failure, code(caseId)) : code(caseId),
      group.some((each) => each.surprise) && tag("surprise"),
      " on ",
      someOf(group.map(place), most),
    ),
    element(
      "p.quiet.clipped",
      `${before ?? "absent"} → ${after ?? "absent"}`,
      message && [": ", element("span.message", message)],
    ),
    suspects.length > 0 &&
      element(
        "p.moves",
        suspects.slice(0, most).map((move) => versionMove(move.package, move.before, move.after)),
        suspects.length > most && `and ${suspects.length - most} more`,
      ),
  ];
}

function entryInFull(entry) {
  const unlisted = Object.values(entry.counts).reduce((sum, count) => sum + count, 0) - entry.changes.length;
  return [
    quiet(
      `Against the run of ${toTheMinute(entry.before.started)}. ${counted(entry.compared, "cell")} had a verdict in both.`,
    ),
    pagedList("changes", changeGroups(entry), (group) => changeItem(entry, group, ITEMS_TO_A_PAGE), "ul.items"),
    unlisted > 0 && element("p.notice", `${counted(unlisted, "more change")} counted above, but not kept.`),
    [
      ["New", entry.added_stacks],
      ["Removed", entry.removed_stacks],
    ].map(([how, names]) => names.length > 0 && element("p", `${how} stacks: `, joined(names.map(linkedStack)))),
    element("h3", "Package changes"),
    pagedList(
      "packages",
      entry.moves,
      (move) => [
        versionMove(move.package, move.before, move.after),
        " in ",
        someOf(move.stacks.map(linkedStack), ITEMS_TO_A_PAGE),
      ],
      "ul.bare",
    ),
    entry.moves_left_out > 0
      ? quiet(`${counted(entry.moves_left_out, "package change")} not kept.`)
      : !entry.moves.length && quiet("None."),
  ];
}

export function historyView() {
  if (!data.latest)
    return heading(
      "History",
      "There is no earlier run to compare with. Publishing into the same folder again starts a history.",
    );
  const item = (entry) => {
    const isAsked = asked("run") ? asked("run") === entry.after.id : entry === data.latest;
    const content = () => [
      entryInFull(entry),
      element("p", anchor(urlOf("history", { run: entry.after.id }), "Link to this run")),
    ];
    const made = collapsible(
      "details.card.entry",
      [element("b", toTheMinute(entry.after.started)), " ", changeCounts(entry)],
      content,
      isAsked,
    );
    if (asked("run") && isAsked) requestAnimationFrame(() => made.scrollIntoView());
    return made;
  };
  return [
    heading("History", "What turned red or green at each run, and which package versions changed."),
    item(data.latest),
    data.earlier && unpacked(inflate(data.earlier), (entries) => entries.map(item)),
  ];
}
