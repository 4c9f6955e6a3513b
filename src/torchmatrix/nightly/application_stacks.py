"""An application's first stacks: its own pins, and the next minor release of torch."""

from dataclasses import replace

from torchmatrix.evidence.compatibility import bundled_judge
from torchmatrix.evidence.estimates import estimate, exact_versions, nearest_python
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.families import MOVE_WITH_TORCH, leader_of
from torchmatrix.matrix.model import Kind, Pin, Stack
from torchmatrix.matrix.repinning import freed, names_in, with_exact, with_pin, without
from torchmatrix.releases import builds
from torchmatrix.versions import last_of_each_minor, minor, release


def next_step(current: Stack) -> Stack:
    """The stack on the next minor of torch, with only those pins freed that cannot stay."""
    stack = replace(current, name="next", cuda="cpu" if current.cuda == "cpu" else None)
    for name in names_in(current):
        if MOVE_WITH_TORCH.fullmatch(name) and name not in ("torch", "torchaudio"):
            stack = without(stack, name)
    followers = [name for name in names_in(stack) if leader_of(name) == "torch"]
    stack = freed(stack, "torchaudio", *followers)
    if current.pin("detectron2"):  # conda-forge's builds decide which torch it can have.
        stack = with_pin(stack, Pin("detectron2", "latest", Kind.LATEST))
        return replace(with_pin(stack, Pin("torch", "any", Kind.ANY)), python=None)

    later = _later_minors("torch", estimate(current, bundled_knowledge()).versions["torch"])
    torch = later[0] if later else builds.releases_of("torch")[-1].version
    python = stack.python and nearest_python(torch, stack.python, stack.pythons)
    cuda = current.cuda if later and current.cuda in builds.cudas_of(torch) else stack.cuda
    stack = _with_its_transformers(replace(stack, python=python, cuda=cuda), torch)
    versions = exact_versions(stack) | {"torch": torch} | ({"python": python} if python else {})
    for each in builds.conflicts(versions):
        if each.name == "torch" or each.needs in ("torch", "python"):
            stack = freed(stack, each.name, each.needs)
    if not later:
        return with_pin(stack, Pin("torch", "latest", Kind.LATEST))
    return with_exact(stack, "torch", torch)


def _with_its_transformers(stack: Stack, torch: str) -> Stack:
    """Where the pinned transformers is known to fail on this torch, take the next that does not."""
    if not (pinned := exact_versions(stack).get("transformers")):
        return stack
    for version in (pinned, *_later_minors("transformers", pinned)):
        known = bundled_judge().compatibility({"torch": torch, "transformers": version})
        if known.status in ("broken", "uninstallable"):
            continue
        if version == pinned:
            break
        followers = [name for name in names_in(stack) if leader_of(name) == "transformers"]
        return with_exact(freed(stack, *followers), "transformers", version)
    return stack


def _later_minors(name: str, version: str) -> list[str]:
    every = last_of_each_minor(each.version for each in builds.releases_of(name))
    return [it for it in every if release(name, minor(it)) > release(name, minor(version))]
