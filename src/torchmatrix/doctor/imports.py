"""What went wrong when the packages were imported and used."""

import re
from collections.abc import Collection, Iterator

from torchmatrix.doctor.installs import Installs
from torchmatrix.doctor.known_failures import fix_for
from torchmatrix.doctor.model import Result, some
from torchmatrix.doctor.replacement import fix_for_extension
from torchmatrix.doctor.steps import Outcome, Outcomes, answer_of
from torchmatrix.evidence.knowledge import Knowledge
from torchmatrix.findings import Finding, Unchecked
from torchmatrix.releases.builds.model import EXTENSIONS

# Each step: the package that it needs, and what it does.
_STEPS = {
    "torch": ("torch", "Importing torch"),
    # First, as torch says only once why it sees none.
    "gpus": ("torch", "Asking torch for its GPUs"),
    "patches": ("torch", "Looking for patches to torch"),
    "torchscript": ("torch", "Scripting a loss"),
    "numpy": ("numpy", "Passing an array between torch and numpy"),
    "torchvision": ("torchvision", "Importing torchvision and running its nms"),
    "torchaudio": ("torchaudio", "Importing torchaudio"),
    "detectron2-extension": ("detectron2", "Loading detectron2's extension"),
    "fvcore": ("fvcore", "Importing fvcore.nn"),
    "detectron2": ("detectron2", "Importing detectron2's model zoo"),
    "transformers": ("transformers", "Importing transformers' models"),
}
_BINARY = re.compile(
    r"undefined symbol|custom C\+\+ ops|operator \S+ does not exist|different CUDA"
    r"|lib(c10|torch)\w*\.so: cannot open|Could not load this library"
)


def steps_for(installs: Installs) -> list[str]:
    """Return the steps whose packages are installed."""
    if "torch" not in installs.origins:
        return []
    present = {*installs.origins, *installs.copies}
    return [step for step, (package, _) in _STEPS.items() if package in present]


def packages_that_work(outcomes: Outcomes) -> set[str]:
    """The packages whose compiled code was loaded and used by a step that passed."""
    steps = ("torchvision", "detectron2-extension")
    return {_STEPS[it][0] for it in steps if it in outcomes and outcomes[it].state == "passed"}


def examine_imports(
    outcomes: Outcomes, installs: Installs, knowledge: Knowledge, misfits: Collection[str] = ()
) -> Iterator[Result]:
    """Explain each step that went wrong, and any patch to torch.

    `misfits` are the packages that are already known not to fit torch.
    """
    if "torch" not in installs.origins:
        yield Finding(
            "torch-missing",
            "This Python cannot find torch.",
            "Name the Python that runs your code with --python, or install torch in this one.",
        )
    if patches := answer_of(outcomes, "patches"):
        yield Finding(
            "torch-patched",
            f"{some(sorted(set(patches.values())))} wraps or replaces functions of "
            f"torch.nn.functional as torch is imported: {some(list(patches))}.",
            "Switch that tool off, or install stock torch in a fresh environment.",
        )
    said = set()
    for step, outcome in outcomes.items():
        if any(_is_due_to(name, step, outcome, installs) for name in misfits):
            continue
        # One cause often breaks several imports.
        if outcome.went_wrong and (outcome.state != "failed" or outcome.message not in said):
            said.add(outcome.message)
            yield _explain(step, outcome, installs, knowledge)
    if left := dict.fromkeys(_STEPS[s][0] for s in steps_for(installs) if s not in outcomes):
        what = [name for name in left if name != "torch"] + ["the GPUs that torch sees"]
        yield Unchecked(", ".join(what), "torch does not import")


def _is_due_to(misfit: str, step: str, outcome: Outcome, installs: Installs) -> bool:
    """Whether a step failed in loading that package, perhaps on behalf of another."""
    is_named = _STEPS[step][0] == misfit or misfit in outcome.errors
    if is_named and _BINARY.search(outcome.errors):
        return True
    origin = installs.origins.get(misfit)
    return outcome.state == "failed" and f'File "{origin}"' in outcome.detail


def _explain(step: str, outcome: Outcome, installs: Installs, knowledge: Knowledge) -> Result:
    package, doing = _STEPS[step]
    if step == "patches":
        return Unchecked("patches to torch", outcome.message)
    verb = {"failed": "fails", "crashed": "crashes", "hung": "hangs"}[outcome.state]
    message = f"{doing} {verb}: {outcome.message}"
    is_binary = package in EXTENSIONS and _BINARY.search(outcome.errors)
    replacement = fix_for_extension(package, installs) if is_binary else ""
    known = [each for each in knowledge.failures.values() if each.matches(outcome.errors)]
    # A message that has other causes too is enough only for a failure that stops imports, or
    # for the script, which is tried only when a patch has been seen.
    if step != "torchscript":
        known = [each for each in known if each.blocks or not each.other_causes]
    if failure := max(known, key=lambda it: (package in it.blocks, bool(it.blocks)), default=None):
        message = f"{message}\n{failure.cause}"
        fix = replacement or fix_for(failure, knowledge)
        return Finding(failure.id, message, fix, detail=outcome.detail, evidence="measured")
    fix = replacement or _fix(step, package, outcome, installs)
    return Finding(f"{step}-{verb}", message, fix, detail=outcome.detail)


def _fix(step: str, package: str, outcome: Outcome, installs: Installs) -> str:
    if step == "gpus":
        return "See whether nvidia-smi answers. If it does not, the node needs a restart."
    if outcome.state == "hung":
        return (
            "Look at what that line waits for: a lock, a network disk or the GPU driver. "
            "If the machine is only slow, raise --timeout."
        )
    if step == "detectron2-extension":
        return fix_for_extension(package, installs)
    if absent := re.search(r"No module named '(\w+)'", outcome.message):
        return f"Install the package that has {absent[1]}; 'python -m pip check' names it."
    if re.search(r"\.so[.\d]*: (cannot open|undefined symbol|version `)", outcome.errors):
        return (
            "A library is missing, or another version of it is found first. Try with "
            f"LD_LIBRARY_PATH and LD_PRELOAD unset; then reinstall {package} with its dependencies."
        )
    if "SIGILL" in outcome.message:
        return f"This build of {package} needs instructions that this CPU lacks; use another."
    return f"Mend any other problem first. If it stays: {installs.reinstall(package)}"
