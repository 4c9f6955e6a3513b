// Puts the page together, and draws the view that the URL names.

import { pagedList } from "./controls.js";
import { cellAt, columnsByKey, data, failures, looks, rowsById, runs } from "./data.js";
import { showCell, showStack } from "./details.js";
import { dialog, show } from "./dialog.js";
import {
  anchor,
  badge,
  byId,
  code,
  collapsible,
  counted,
  element,
  fill,
  joined,
  pill,
  present,
  quiet,
  terms,
  withAttributes,
} from "./elements.js";
import { errorView } from "./error.js";
import { failuresView, failureView } from "./failures.js";
import { gpusView, measuredCards } from "./gpu_results.js";
import { historyView } from "./history.js";
import { installView } from "./install.js";
import { GRADES, grade } from "./judging.js";
import { packagesView, showSquare } from "./measured_pairs.js";
import { mineView } from "./my_stack.js";
import { namesView } from "./names.js";
import { MOST_NEWS, overview } from "./overview.js";
import { gridView, showPair, stacksByPair } from "./pairs.js";
import { HEALTH_LOOKS } from "./pins.js";
import { releasesView } from "./releases.js";
import { asked, currentRoute, DIALOG_KEYS, drawn, urlHere } from "./route.js";
import { readingCases, tableView, writersView } from "./table.js";
import { isANewStep, lastUrlOf, replaceView } from "./visits.js";

const DAY = 86_400_000;
const VIEWS = new Map([
  ["", { title: "Overview", draw: overview, isListed: true }],
  ["install", { title: "What to install", draw: installView, isListed: data.grid, isOfTheMap: true }],
  ["mine", { title: "My stack", draw: mineView, isListed: failures.size }],
  ["error", { title: "Find an error", draw: errorView, isListed: failures.size }],
  ["names", { title: "Find a name", draw: namesView, isListed: data.grid, isOfTheMap: true }],
  ["failures", { title: "Failures", draw: failuresView, isListed: failures.size }],
  ["failure", { title: "Failure", draw: failureView, under: "failures" }],
  ["grid", { title: "torch × transformers", draw: gridView, isListed: stacksByPair.size }],
  ["packages", { title: "Packages", draw: packagesView, isListed: data.grid, isOfTheMap: true }],
  ["gpus", { title: "On GPUs", draw: gpusView, isListed: data.gpuResults.length }],
  ["releases", { title: "Releases", draw: releasesView, isListed: data.releases?.length, isOfTheMap: true }],
  ["table", { title: "Table", draw: tableView, isListed: true, isWide: true }],
  ["writers", { title: "Checkpoints", draw: writersView, isListed: readingCases.length, isWide: true }],
  ["history", { title: "History", draw: historyView, isListed: true }],
]);
for (const [name, { isOfTheMap }] of VIEWS) if (isOfTheMap && !data.grid) VIEWS.delete(name);
// These judge any stack by the known failures, most of which a project's run leaves out.
if (data.isNarrowed) for (const name of ["mine", "grid"]) VIEWS.delete(name);

function drawRoute() {
  const isNew = isANewStep();
  if (drawn.url !== urlHere()) {
    const isFirst = drawn.url === null;
    const name = VIEWS.has(currentRoute().view) ? currentRoute().view : "";
    const { title, draw, under = name, isWide } = VIEWS.get(name);
    dialog.close();
    const scrollBack = replaceView(draw, isNew);
    byId("view").className = isWide ? "full" : "";
    for (const link of byId("views").children) link.ariaCurrent = link.dataset.view === under ? "page" : null;
    byId("views").querySelector("[aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
    const top = document.querySelector("h1");
    document.title = `${name === "failure" ? top.textContent : title} · ${data.project?.name ?? "torchmatrix"}`;
    if (!isFirst) top.focus();
    scrollBack();
  }
  syncDialog();
}

function syncDialog() {
  const [row, on, column] = [
    rowsById.get(asked("cell")),
    ...["on", "stack"].map((key) => columnsByKey.get(asked(key))),
  ];
  if (row && on && cellAt(row, on)) showCell(row, on);
  else if (column) showStack(column);
  else if (asked("square") && data.grid) showSquare(...asked("square").split(" "));
  else if (asked("pair")) showPair(...asked("pair").split(" "));
  else if (DIALOG_KEYS.some(asked))
    show(
      "Not in this run",
      "Not in this run",
      element(
        "p",
        "This run has no ",
        code(asked("stack") || `${asked("cell")} on ${asked("on")}`),
        ". That is not a pass.",
      ),
    );
  else dialog.close();
}

function age() {
  const days = Math.floor((Date.now() - Date.parse(data.started)) / DAY);
  return days > 0 ? `${counted(days, "day")} ago` : "";
}

function warnings() {
  const missing = runs.flatMap((run) => run.missing);
  return [
    Date.now() > Date.parse(data.staleAfter) &&
      withAttributes(
        element(
          "p.notice",
          element("b", "Stale."),
          ` This was measured ${age() || "on an unknown date"}. Releases since then are not in it, and what is green may no longer be.`,
        ),
        { role: "alert" },
      ),
    missing.length > 0 &&
      collapsible(
        "details.notice",
        [element("b", "Incomplete."), ` ${counted(missing.length, "shard")} never arrived.`],
        () =>
          pagedList("shards", missing, ({ name, reason, stacks }) => [
            element("b", name),
            `: ${reason}. Its stacks: ${stacks.join(", ")}`,
          ]),
        missing.length <= MOST_NEWS,
      ),
  ];
}

function footer() {
  const meanings = (known, draw) =>
    terms(Object.entries(known).map(([name, look]) => [draw(name, look), look.meaning ?? look]));
  const words = () => [
    element(
      "p",
      "A stack is one set of versions of Python, CUDA and packages. A case is one short test. A verdict is what a case did on a stack.",
    ),
    element("h3", "Verdicts"),
    meanings(looks, badge),
    element("h3", "Marks"),
    terms([
      ["surprise", "The result is not the one that was expected on these versions."],
      ["lost", "The case passed in an earlier run, and was not run this time."],
      ["accepted", "matrix.yaml lists this result under accept, so it does not fail the run."],
      ["disputed", "Hosts gave different verdicts. The worst is shown."],
      ["control", "The case runs the same code where it cannot fail. Its pass says nothing about the failure."],
      ["stand-in", "The stack imitates a vendor's patch to torch. It is not the vendor's real build."],
      ["no-deps", "Some of the stack's packages were installed whatever they require. It is never recommended."],
    ]),
    element("h3", "Stacks"),
    meanings(HEALTH_LOOKS, (name, look) => pill(look, name)),
    data.grid && [
      element("h3", "Pairs"),
      terms([
        [
          "works",
          "Every check of the package passed on a CPU. An extra pin, such as numpy<2, keeps a third package from breaking it.",
        ],
        ["partly", "The core checks passed, and another failed."],
        [
          "broken",
          "A core check failed. For transformers: the import, a training step, saving and loading, or generate.",
        ],
        ["uninstallable", "No Python has wheels for both, or their requirements conflict."],
      ]),
    ],
    element("h3", "Evidence"),
    meanings(GRADES, grade),
    element("h3", "Boundaries"),
    terms([
      ["exact", "The two neighbouring releases were both run, and the result changes between them."],
      ["approximate", "Both ends were run, but releases between them may not have been."],
    ]),
  ];
  return [
    collapsible("details", "What the words and symbols mean", words),
    runs.map((run) => quiet(`Measured ${run.started} on ${run.hosts.join("; ")}.`)),
    data.fromCache && quiet(data.fromCache),
  ];
}

const onGpus = measuredCards.length
  ? anchor("#gpus", `GPU cases on ${counted(measuredCards.length, "card")}`)
  : !runs.some((run) => run.hasGpu) && "no GPU";
fill(byId("measured"), joined(present([`Measured ${data.started.slice(0, 10)}`, age(), onGpus]), " · "));
fill(
  byId("views"),
  [...VIEWS].map(
    ([name, { title, isListed }]) => isListed && withAttributes(anchor(`#${name}`, title), { "data-view": name }),
  ),
);
byId("views").onclick = ({ target }) => {
  if (target.matches("a")) target.setAttribute("href", lastUrlOf(target.dataset.view));
};
fill(byId("warnings"), warnings());
fill(byId("footer"), footer());
addEventListener("hashchange", drawRoute);
drawRoute();
