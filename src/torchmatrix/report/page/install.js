// What do I install? The command for a GPU, a driver and some packages, as `torchmatrix suggest` gives it.

import { indexedPackages, releasesOf } from "./builds.js";
import { candidatesOf, clashAmong, compiledIn, installCommand, stacksFor } from "./choosing.js";
import { cellsBySubject } from "./compatibility.js";
import { choice, searchBox } from "./controls.js";
import { data, distinct } from "./data.js";
import {
  anchor,
  asOneList,
  code,
  collapsible,
  copyable,
  element,
  fill,
  heading,
  present,
  quiet,
  region,
  symbol,
  withAttributes,
} from "./elements.js";
import { grade } from "./judging.js";
import { firstDriver, gpuOptions, suitsDriver } from "./kernels.js";
import { inFewLines } from "./measured_pairs.js";
import { asked, remember, urlOf } from "./route.js";
import { compareVersions, minorOf, sortedVersions } from "./versions.js";

const FIRST_PACKAGES = [
  "transformers",
  "torchaudio",
  "detectron2",
  "vllm",
  "xformers",
  "flash-attn",
  "bitsandbytes",
  "peft",
  "diffusers",
];
export const isADriver = (typed) => /^\d{3,4}(\.\d{1,4}){0,2}$/.test(typed);

export const offeredPackages = () =>
  distinct([...indexedPackages, ...cellsBySubject.keys()])
    .filter((name) => !["torch", "torchvision", ...data.grid.supporting].includes(name) && candidatesOf(name).length)
    .sort();
const tickedPackages = () => distinct(asked("with").split(" ")).filter((name) => offeredPackages().includes(name));

export function installView() {
  const answer = withAttributes(element(asked("gpu") ? "div.first" : "div"), { role: "status" });
  const draw = () => fill(answer, installAnswer());
  const box = (name) => {
    const input = withAttributes(element("input"), { type: "checkbox" });
    input.checked = tickedPackages().includes(name);
    input.onchange = () => {
      remember({
        with: present([tickedPackages().filter((other) => other !== name), input.checked && name]).join(" "),
      });
      draw();
    };
    return element("label.tick", input, name);
  };
  const others = offeredPackages().filter((name) => !FIRST_PACKAGES.includes(name));
  const pythons = distinct(releasesOf("torch").flatMap((each) => each.wheels));
  const form = element(
    "div.card",
    choice("GPU", "gpu", [["", "any"], ...gpuOptions()], draw),
    element(
      "div.fields",
      searchBox("Driver", "driver", "570", draw),
      choice(
        "Python",
        "python",
        [
          ["", "any"],
          ...sortedVersions("python", pythons)
            .toReversed()
            .map((each) => [each, each]),
        ],
        draw,
      ),
    ),
    element("div.fields", FIRST_PACKAGES.filter((name) => offeredPackages().includes(name)).map(box)),
    collapsible(
      "details",
      "More packages",
      () => element("div.fields", others.map(box)),
      others.some((name) => tickedPackages().includes(name)),
    ),
    choice(
      "Installer",
      "uv",
      [
        ["", "pip"],
        ["yes", "uv"],
      ],
      draw,
    ),
  );
  draw();
  return [
    heading(
      "What do I install?",
      "The newest releases that suit your GPU, its driver and each other, on Linux x86_64.",
    ),
    element("div.beside", form, answer),
  ];
}

export function installAnswer() {
  const demands = {
    gpu: asked("gpu"),
    driver: asked("driver").trim(),
    python: minorOf(asked("python")),
    packages: tickedPackages(),
  };
  const unknown = present(asked("with").split(" ")).filter((name) => !demands.packages.includes(name));
  if (demands.driver && !isADriver(demands.driver))
    return element(
      "p.notice",
      `“${demands.driver}” is not a driver's version, such as 570. It is the “Driver Version” of nvidia-smi, not its “CUDA Version”.`,
    );
  const [best, plain] = stacksFor(demands);
  const flags = Object.entries({ ...demands, packages: "", with: demands.packages.join(" ") }).filter(
    ([, value]) => value,
  );
  return [
    unknown.length > 0 && element("p.notice", `This page knows nothing of ${asOneList(unknown)}, and leaves it out.`),
    best ? stackToInstall("Install this", best, demands) : clashCard(demands),
    plain && stackToInstall("Or, from PyPI alone", plain, demands),
    quiet(
      "Nothing was run on a GPU, and this page resolves nothing. ",
      code(["torchmatrix suggest", ...flags.map(([name, value]) => `--${name} ${value}`)].join(" ")),
      best
        ? " chooses by the same rule, and then resolves and builds the stack and runs the health checks."
        : " says more.",
    ),
  ];
}

function clashCard(demands) {
  const inWordsOf = ([key, value]) =>
    ({
      gpu: gpuOptions().find(([capability]) => capability === value)?.[1],
      driver: `driver ${value}`,
      python: `Python ${value}`,
    })[key] ?? value;
  const clash = clashAmong(demands).map(inWordsOf);
  const least = !suitsDriver({ least_driver: firstDriver(demands.gpu) }, demands.driver) && firstDriver(demands.gpu);
  return element(
    "div.outcome.bad",
    element(
      "h2",
      symbol("✗"),
      ` Nothing fits: ${clash.length > 1 ? `${asOneList(clash)} conflict` : `no stack has ${clash}`}.`,
    ),
    least && element("p", `Such a GPU needs driver ${least} or later.`),
  );
}

function stackToInstall(title, stack, { gpu, driver }) {
  const { build, pythons, python, pins, compatibility } = stack;
  const least = [build.least_driver, firstDriver(gpu)]
    .filter(Boolean)
    .sort((one, other) => compareVersions("driver", other, one))[0];
  const compiled = compiledIn(stack);
  return region(
    "section.card.offer",
    title,
    element(
      "p",
      element("b", `torch ${build.version} for CUDA ${build.cuda}`),
      `, on Python ${python}`,
      pythons.length > 1 && ` (it has wheels for ${pythons[0]} to ${pythons.at(-1)})`,
      ".",
    ),
    copyable(installCommand(stack, asked("uv")), "Copy"),
    element(
      "ul.bare",
      [
        gpu
          ? [
              grade(build.evidence ?? "measured", "It was read from the wheel."),
              ` The build has kernels for compute capability ${gpu}.`,
            ]
          : `Choose a GPU to check it against this build's ${(build.architectures ?? []).join(" ")}.`,
        least && [
          grade("reported"),
          ` It needs driver ${least} or later.`,
          !driver && " Give yours, if it may be older.",
        ],
        compiled.length > 0 &&
          `${asOneList(compiled)} may have to be compiled, which takes a C++ compiler and the CUDA ${build.cuda} toolkit.`,
        ...inFewLines(compatibility.reasons),
      ]
        .filter(Boolean)
        .map((item) => element("li", item)),
    ),
    element("p", anchor(urlOf("mine", { ...pins, python, gpu, driver }), "See the known failures of this stack")),
  );
}
