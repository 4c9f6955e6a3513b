// torch against transformers, by minor release. Only what was measured can be green.

import { choice, pagedList } from "./controls.js";
import { cellAt, data, distinct, failures, groupBy, heldBy, realColumns, remembered } from "./data.js";
import { show } from "./dialog.js";
import { anchor, badge, bullets, code, element, fill, heading, pill } from "./elements.js";
import { byTheRecord, failingForms, grade, isOfTheStack, judge, measurementsOf } from "./judging.js";
import { transformersTable } from "./measured_pairs.js";
import { caveats, HEALTH_LOOKS, healthBadge, reasons } from "./pins.js";
import { asked, cellLink, currentRoute, failureLink, stackLink, urlOf } from "./route.js";
import { squaresTable } from "./squares.js";
import { STEPS, stepOf } from "./strips.js";
import { minorOf, numbersOf, sortedVersions } from "./versions.js";

export const PAIR = ["torch", "transformers"];
const PAIR_LOOKS = {
  ...HEALTH_LOOKS,
  mixed: { symbol: "±", tone: "unsure" },
  "reported broken": STEPS["reported to fail"],
  "not measured": { symbol: "·", tone: "blank" },
};

const pairedColumns = realColumns.filter((column) =>
  PAIR.every((name) => numbersOf(heldBy(column)[name] ?? "").length),
);
export const stacksByPair = groupBy(pairedColumns, (column) =>
  PAIR.map((name) => minorOf(heldBy(column)[name])).join(" "),
);

// Each minor stands for the newest of its patches that was paired.
const newestPatches = remembered(
  (name) =>
    new Map(
      sortedVersions(
        name,
        pairedColumns.map((column) => heldBy(column)[name]),
      ).map((version) => [minorOf(version), version]),
    ),
);
const versionsOfPair = (...minors) =>
  Object.fromEntries(PAIR.map((name, side) => [name, newestPatches(name).get(minors[side]) ?? minors[side] ?? ""]));
const chosenFailure = () => (currentRoute().view === "grid" ? failures.get(asked("failure")) : undefined);

function reportedOn(versions, chosen) {
  const suspects = chosen ? [chosen] : [...failures.values()].filter((failure) => isOfTheStack(failure, versions));
  return suspects.filter((failure) =>
    failingForms(failure).some((form) => byTheRecord(form, versions).state === "fails"),
  );
}

// A stack that only its tensorboard breaks does not condemn its torch and transformers.
const healthOfPair = ({ standing, brokenFor }) =>
  brokenFor.length && !brokenFor.includes("transformers") ? "broken for a package" : standing;

function pairState(torch, transformers, chosen) {
  const stacks = stacksByPair.get(`${torch} ${transformers}`) ?? [];
  if (chosen) {
    const measured = failingForms(chosen).map((form) =>
      measurementsOf(form).filter((each) => stacks.includes(each.column)),
    );
    if (measured.some((own) => own.length && stepOf(own).state === "fails")) return "fails";
    if (measured.flat().length) return stepOf(measured.flat()).state;
  } else if (stacks.length) {
    const standings = distinct(stacks.map(healthOfPair));
    return standings.length === 1 ? standings[0] : "mixed";
  }
  if (!reportedOn(versionsOfPair(torch, transformers), chosen).length) return "not measured";
  return chosen ? "reported to fail" : "reported broken";
}

export function pairsTable(chosen) {
  const [across, down] = PAIR.map((name) => [...newestPatches(name).keys()]);
  const known = chosen ? { ...STEPS, "not measured": PAIR_LOOKS["not measured"] } : PAIR_LOOKS;
  const isOnCpu = (state) => state === "healthy" && !pairedColumns.some((column) => column.ranOnGpu);
  return squaresTable({
    label: "torch against transformers",
    corner: ["torch →", "transformers ↓"],
    across,
    down: down.toReversed(),
    key: Object.entries(known).map(([state, look]) => pill(look, isOnCpu(state) ? "healthy on CPU" : state)),
    squareAt(transformers, torch) {
      const state = pairState(torch, transformers, chosen);
      return {
        look: known[state],
        label: `torch ${torch}, transformers ${transformers}: ${state}`,
        shown: { pair: `${torch} ${transformers}` },
      };
    },
  });
}

export function gridView() {
  const place = element("div");
  const draw = () =>
    fill(
      place,
      chosenFailure() && element("p", failureLink(chosenFailure())),
      data.grid && !chosenFailure() ? transformersTable() : pairsTable(chosenFailure()),
    );
  const options = [["", "whether the pair works"], ...[...failures.keys()].sort().map((id) => [id, id])];
  const controls = element("div.controls", choice("Show", "failure", options, draw));
  draw();
  return [
    heading(
      "torch × transformers",
      "Each square is a pair of minor releases. Open one for what was measured, and the pins to copy.",
    ),
    controls,
    place,
  ];
}

export function showPair(torch, transformers) {
  const stacks = stacksByPair.get(`${torch} ${transformers}`) ?? [];
  const [versions, chosen] = [versionsOfPair(torch, transformers), chosenFailure()];
  const reported = reportedOn(versions, chosen);
  const verdicts = (column) =>
    failingForms(chosen)
      .flatMap((form) => form.rows)
      .filter((row) => cellAt(row, column))
      .map((row) => [cellLink(row, column, [badge(cellAt(row, column).verdict), " ", code(row.id)]), " "]);
  const title = `torch ${torch} with transformers ${transformers}`;
  show(
    title,
    title,
    stacks.length
      ? pagedList(
          "stacks",
          stacks,
          (column) => [
            element(
              "p",
              chosen ? verdicts(column) : healthBadge(column),
              " ",
              element("b", stackLink(column)),
              " ",
              element("span.quiet", column.versions.join(", ")),
            ),
            !chosen && element("p", column.standing === "healthy" ? caveats(column) : reasons(column)),
          ],
          "ul.items",
        )
      : element("p.notice", "No stack with this pair was measured."),
    reported.length && [
      element("h3", `Known failures expected on torch ${versions.torch} with transformers ${versions.transformers}`),
      bullets(reported.map((failure) => [failureLink(failure), " ", grade(judge(failure.plain, versions).evidence)])),
    ],
    element("p", anchor(urlOf("mine", versions), "Check this pair in My stack")),
  );
}
