// What the GPU cases did. Each result names its card, and is a measurement of no other.

import { data, distinct, failures } from "./data.js";
import {
  anchor,
  badge,
  code,
  element,
  heading,
  present,
  prose,
  quiet,
  region,
  tag,
  withAttributes,
} from "./elements.js";
import { header } from "./grid.js";
import { failureLink } from "./route.js";
import { isSame } from "./versions.js";

export const realGpuResults = data.gpuResults.filter((result) => !result.isAStandIn);
export const measuredCards = distinct(realGpuResults.map((result) => result.card));

export function gpusView() {
  return [
    heading(
      "On GPUs",
      "Only the cases that need a GPU ran here, so no table below calls a stack healthy. Each says nothing of another card, driver or set of versions.",
    ),
    data.gpuResults.length
      ? data.gpuResults.map(gpuSection)
      : element("p.notice", "No results of a GPU host were merged."),
  ];
}

function gpuSection({ label, capability, date, versions, cells, isAStandIn }) {
  const title = isAStandIn ? "Stand-in: the CPU in place of a GPU" : label;
  const row = ({ id, title: said, failure, verdict, message, isDisputed }) =>
    element(
      "tr",
      header(
        "row",
        failures.has(failure) ? failureLink(failures.get(failure), code(id)) : code(id),
        element("div.quiet", prose(said)),
      ),
      element(
        "td",
        badge(verdict),
        isAStandIn && tag("stand-in"),
        isDisputed && tag("disputed"),
        element("div.quiet", message),
      ),
    );
  const table = element(
    "table.verdicts.wide",
    element("thead", element("tr", header("col", "case"), header("col", isAStandIn ? "on the CPU" : label))),
    element("tbody", cells.map(row)),
  );
  table.style.setProperty("--columns", 1);
  table.style.setProperty("--column", "min(30rem, 50vw)");
  const held = Object.entries(versions).map((pair) => pair.join(" "));
  return region(
    "section",
    `torch ${versions.torch} · ${title}`,
    isAStandIn && element("p.notice", "No GPU was used. These verdicts show only that the cases' code runs."),
    quiet(present([`Run ${date}`, capability && `compute capability ${capability}`, held]).join(", "), "."),
    element("div.scroll.whole", withAttributes(table, { "aria-label": title })),
  );
}

// Those of the visitor's torch and CUDA build, on any card.
const gpuResultsOf = ({ versions }) =>
  realGpuResults.filter(
    (result) =>
      versions.torch &&
      ["torch", "cuda"].every((name) => !versions[name] || isSame(name, versions[name], result.versions[name])),
  );

export const gpuResultsFor = (found) =>
  gpuResultsOf(found).map((result) => element("p", result.summary, " ", anchor("#gpus", "See each case")));

const onAlikeCards = (found) => gpuResultsOf(found).filter((each) => each.capability === found.capability);

export function gpuDoubt(found) {
  const failed = onAlikeCards(found).find((each) => each.hasFailedChecks);
  return failed ? `Cannot tell: GPU health checks of this torch failed on ${failed.label}.` : "";
}

// The visitor gives only a compute capability, which many cards share.
export function gpuGap(found) {
  const [alike] = onAlikeCards(found);
  return alike ? `its GPU cases were run on ${alike.label}, which may not be yours` : "it was not run on such a GPU";
}
