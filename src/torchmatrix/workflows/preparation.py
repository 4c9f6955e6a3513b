"""From a plan to something that can be installed: build its sources, and lock what they need."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace

from msgspec.structs import replace as replace_fields
from packaging.utils import canonicalize_name
from packaging.version import Version

from torchmatrix.environments.installation import Installation
from torchmatrix.environments.sources import BuiltWheel, built_wheel
from torchmatrix.environments.workspaces import Workspace, workspace
from torchmatrix.errors import Uninstallable
from torchmatrix.installers.toolbox import Toolbox
from torchmatrix.locks import files
from torchmatrix.locks.model import Lock
from torchmatrix.locks.resolution import resolve_stack
from torchmatrix.stacks.model import Kind, Stack
from torchmatrix.workflows.planning import Plan
from torchmatrix_probe.redaction import without_credentials


@contextmanager
def installation_of(plan: Plan, tools: Toolbox) -> Iterator[Installation | None]:
    """None for an existing interpreter."""
    stack, lock = plan.stack, plan.lock
    if plan.problem:
        raise plan.problem
    if not lock:
        yield None
        return
    urls = {
        pin.name: pin.specifier.removeprefix(" @ ") for pin in stack.pins if pin.kind is Kind.URL
    }
    wheels: list[BuiltWheel] = []
    with ExitStack() as held:
        for source in stack.sources:
            base = Installation(
                lock, tools, urls, [wheel.path for wheel in wheels], is_partial=True
            )
            wheels.append(held.enter_context(built_wheel(source, stack, base)))
            if not plan.is_settled:
                lock = _with_what_they_need(stack, lock, wheels, tools)
        if wheels:
            lock = replace_fields(lock, built=tuple(wheel.package for wheel in wheels))
            files.remember(tools.cache, stack.fingerprint, lock)
        yield Installation(lock, tools, urls, [wheel.path for wheel in wheels])


@contextmanager
def workspace_of(plan: Plan, tools: Toolbox) -> Iterator[Workspace]:
    with (
        installation_of(plan, tools) as installation,
        workspace(plan.stack, installation, tools) as own,
    ):
        yield own


def _with_what_they_need(
    stack: Stack, lock: Lock, wheels: Sequence[BuiltWheel], tools: Toolbox
) -> Lock:
    """A source's requirements are known only once it is built, and its torch must then stay."""
    built = {wheel.package.name for wheel in wheels} | {source.name for source in stack.sources}
    needs = [
        need
        for wheel in wheels
        for need in wheel.requirements
        if canonicalize_name(need.name) not in built
    ]
    if not needs:
        return lock
    resolved = resolve_stack(
        replace(stack, python=lock.python), tools, [str(need) for need in needs]
    )
    before, after = lock.versions.get("torch"), resolved.versions.get("torch")
    unmet = [
        n
        for n in needs
        if n.name == "torch" and not n.marker and after and Version(after) not in n.specifier
    ]
    if before != after or unmet:
        raise Uninstallable(
            without_credentials(
                f"{', '.join(sorted(built))} was built against torch {before or '(absent)'}, which "
                "its requirements do not take; pin a torch that they do"
            )
        )
    return resolved
