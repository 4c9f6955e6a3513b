"""Whether a project, or what it imports, does what leads to a known failure."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

from torchmatrix.check.uses.dependencies import LoadedModules
from torchmatrix.check.uses.guard_evaluation import VersionFacts, parts_of
from torchmatrix.check.uses.matching_failures import is_spelling_of
from torchmatrix.check.uses.model_families import may_lead_to
from torchmatrix.check.uses.removals import REMOVALS
from torchmatrix.check.uses.version_checks import faults
from torchmatrix.findings import Located, Location
from torchmatrix.project.code.handlers import is_caught
from torchmatrix.project.code.model import LEFT_NONE, UNBOUND, Reference, Scan, Use
from torchmatrix_probe.records.cases import KnownFailure


@dataclass(frozen=True)
class Trigger(Located):
    """How a project comes to a known failure. It is located at the use, or at the import.

    `dependency`: importing a dependency runs it. `possible`: something like it is used, or a
    dependency has a function that uses it. `unknown`: not found, but not everything was read.
    """

    how: Literal["project", "dependency", "possible", "unknown"]
    message: str
    # The dependency's top-level module.
    through: str | None = None


def is_triggered(
    failure: KnownFailure,
    scan: Scan,
    reached: LoadedModules | None,
    versions: Mapping[str, str] | None = None,
) -> Trigger | None:
    """The surest way in which the project comes to the failure, or None if surely none does.

    With the `versions` that it fails on, code that a version test keeps from running is left out.
    """
    side = VersionFacts(versions or {})
    names = [name for name in failure.triggers if not name.endswith(".__version__")]
    if not failure.triggers:
        return Trigger("unknown", "the catalogue does not say what code triggers it")
    if not names:
        found = list(_version_tests(failure, scan, side, bool(versions)))
    else:
        own = [name for name in names if name not in REMOVALS]
        found = [it for name in own for it in _in_the_project(name, failure, scan, side)]
    if sure := [it for it in found if it.how == "project"]:
        return sure[0]
    for name in names:
        for through in _in_dependencies(name, failure, reached or LoadedModules({}), side):
            if through.how == "dependency":
                return through
            found.append(through)
    return found[0] if found else _doubt(scan, reached if names else LoadedModules({}))


def _doubt(scan: Scan, reached: LoadedModules | None) -> Trigger | None:
    if not scan.files:
        return Trigger("unknown", "there was no code to read")
    if scan.unread:
        return Trigger("unknown", f"not in the code that was read; {scan.unread[0].file} was not")
    if reached is None and scan.modules:
        return Trigger("unknown", "not in the project's code; its dependencies were not read")
    if reached and reached.unseen:
        listed = ", ".join(reached.unseen[:5])
        return Trigger("unknown", f"not in the project's code; {listed} could not be read")
    return None


def _version_tests(
    failure: KnownFailure, scan: Scan, side: VersionFacts, is_known: bool
) -> Iterator[Trigger]:
    """Reading a version is harmless, unless the test of it is faulty."""
    for gate, fault in faults(scan, side):
        if fault.name in failure.triggers and fault.kind == "version-test":
            yield Trigger("project", fault.message, location=gate.location)
    for gate in scan.gates:
        if not is_known or side.can_be(gate.test, True) is None:
            read = {it.spelling for it in parts_of(gate.test) if isinstance(it, Reference)}
            for name in failure.triggers:
                if any(is_spelling_of(it, name) for it in read):
                    yield Trigger("possible", f"tests {name}", location=gate.location)


def _in_the_project(
    name: str, failure: KnownFailure, scan: Scan, side: VersionFacts
) -> Iterator[Trigger]:
    def possible(place: Location, what: str) -> Trigger:
        return Trigger("possible", f"{what}, which may be {name}", location=place)

    def uses_where(is_wanted: Callable[[str], bool]) -> list[Use]:
        uses = [use for used, uses in by_name.items() if is_wanted(used) for use in uses]
        uses.sort(key=lambda use: (use.kind != "call", use.location.whole_line))
        return [use for use in uses if _counts(use, name, failure, side)]

    if name in scan.commands:
        yield Trigger("project", f"runs python -m {name}", location=scan.commands[name])
    by_name = scan.by_package.get(name.partition(".")[0], {})
    owner, _, last = name.rpartition(".")
    for use in uses_where(lambda used: last in used and is_spelling_of(used, name)):
        if _fits(use, failure):
            yield Trigger("project", f"uses {use.name}", location=use.location)
        else:
            message = f"uses {use.name}, but names no such argument there"
            yield Trigger("possible", message, location=use.location)
    for use in uses_where(lambda used: used == f"{name}_" or may_lead_to(used, name)):
        yield possible(use.location, f"uses {use.name}")
    # Classes are picked by name, as optimizers are. Functions and modules seldom are.
    for use in by_name.get(f"{owner}.__dict__", ()) if last[0].isupper() else ():
        yield possible(use.location, f"picks a name from {owner} at run time")
    # The object may come from any package, and the function may be a tensor's method too.
    is_method = owner.rpartition(".")[2][:1].isupper()
    if (is_method or (owner == "torch" and last not in ("load", "compile"))) and scan.modules:
        for method in (last, f"{last}_"):
            if method in scan.attributes:
                yield possible(scan.attributes[method], f"uses .{method}")


def _in_dependencies(
    name: str, failure: KnownFailure, reached: LoadedModules, side: VersionFacts
) -> Iterator[Trigger]:
    def through(module: str, message: str, is_sure: bool) -> Trigger:
        _, by, is_old = reached.modules[module]
        text = f"{by.name} loads {module}{' on the current stack' if is_old else ''}{message}"
        return Trigger(
            "dependency" if is_sure and not is_old else "possible",
            text,
            through=module.partition(".")[0],
            location=by.location,
        )

    if name in reached.modules and name.partition(".")[0] in failure.blocks:
        yield through(name, "", True)
    method = name.removeprefix("torch.Tensor.")
    for module, reader in reached.like(name):
        if reader is None:
            yield through(module, ", which could not be read", False)
            continue
        for use in reader.uses:
            is_same = is_spelling_of(use.name, name)
            if (is_same or may_lead_to(use.name, name)) and _counts(use, name, failure, side):
                runs = is_same and not use.in_function and side.runs(use.guard) is True
                where = f", which uses {use.name} at line {use.line}"
                if _fits(use, failure):
                    yield through(module, where, runs)
                elif use.kind == "call" and not use.lookup.is_complete:
                    yield through(module, where, False)
        if method != name and (place := reader.attributes.get(method)):
            yield through(module, f", which uses .{method} at line {place.line}", False)


def _counts(use: Use, name: str, failure: KnownFailure, side: VersionFacts) -> bool:
    if use.kind in ("test", "assignment") or side.runs(use.guard) is False:
        return False
    if failure.kind != "name-gone":
        return True
    is_imported = name.count(".") < use.lookup.imported
    parent, _, last = name.rpartition(".")
    is_the_missing_name = failure.matches(f"module '{parent}' has no attribute '{last}'")
    if "No module named" in failure.signature:
        error = "ModuleNotFoundError"
    elif is_imported and (is_the_missing_name or "cannot import" in failure.signature):
        error = "ImportError"
    else:  # Also from an import, when it is the imported package that reads the name.
        return not is_caught("AttributeError", use.guard.catches)
    if is_imported and use.kind != "import":  # Its import counts, unless that is all that is tried.
        return UNBOUND in use.guard.tests or LEFT_NONE in use.guard.tests
    return not is_caught(error if is_imported else "AttributeError", use.guard.catches)


def _fits(use: Use, failure: KnownFailure) -> bool:
    """A failure over a keyword that was removed needs a call that passes it."""
    if failure.kind != "removed-api" or "unexpected keyword argument" not in failure.signature:
        return True
    return any(re.search(rf"\b{keyword}\b", failure.signature) for keyword in use.keywords)
