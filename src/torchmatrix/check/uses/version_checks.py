"""Tests of a version that go wrong: they take the wrong branch, raise, or refuse the version."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from torchmatrix.check.model import at_use
from torchmatrix.evidence.knowledge import Knowledge
from torchmatrix.findings import Finding, once_per_line
from torchmatrix.project.code.handlers import is_caught
from torchmatrix.project.code.model import Gate, Lookup, Reference, Scan, Works
from torchmatrix.uses import matching_failures
from torchmatrix.uses.evaluation import Evaluator, Raises, Unknown, compare
from torchmatrix.uses.guard_evaluation import VersionFacts, parts_of, release_of

_NUMBERS = re.compile(r"\d+(\.\d+)*")
_ORDER = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_PARSE = "Compare parsed versions, as packaging.version.parse gives them."


class Fault(NamedTuple):
    """What is wrong with one version test."""

    kind: str
    # The name that holds the version.
    name: str
    message: str
    replacement: str = ""
    # The part of the test that is at fault.
    part: ast.AST | None = None


def compare_gates(
    scan: Scan, current: VersionFacts, candidate: VersionFacts, evidence: str, knowledge: Knowledge
) -> tuple[list[Finding], list[Finding], list[Finding]]:
    """The version tests that break, those that are fixed, and those wrong on both sides."""
    before, after = dict(faults(scan, current)), dict(faults(scan, candidate))

    def findings(gates: Mapping[Gate, Fault]) -> list[Finding]:
        return once_per_line(
            _finding(scan, gate, it, evidence, knowledge) for gate, it in gates.items()
        )

    return (
        findings({gate: it for gate, it in after.items() if gate not in before}),
        findings({g: it for g, it in before.items() if g not in after and _is_sound(g, candidate)}),
        findings({gate: it for gate, it in after.items() if gate in before}),
    )


def faults(scan: Scan, side: VersionFacts) -> Iterator[tuple[Gate, Fault]]:
    """Each version test that goes wrong. A flag is reported where it is set, not where read."""
    blamed: set[ast.AST] = set()
    for gate in sorted(
        scan.gates, key=lambda gate: (len(parts_of(gate.test)), gate.location.whole_line)
    ):
        if side.runs(gate.guard) is not False and (fault := _fault(gate, side, blamed)):
            blamed.add(fault.part or gate.test)
            yield gate, fault


def _is_sound(gate: Gate, side: VersionFacts) -> bool:
    return side.can_be(gate.test, True) is not None


def _fault(gate: Gate, side: VersionFacts, blamed: set[ast.AST]) -> Fault | None:
    parts = parts_of(gate.test)
    if blamed.intersection(parts):
        return None
    name, version = _version_in(parts, side)
    if not name:
        return _missing_attribute(gate, side)
    test, where = _as_written(gate), f"{name} is {version}"
    try:
        Evaluator(side).value(gate.test)
    except Raises as error:
        if any(is_caught(it.__name__, gate.guard.catches) for it in error.kind.__mro__[:-1]):
            return None
        return Fault("version-test", name, f"{test} raises when {where}: {error}", _PARSE)
    except Unknown:
        pass
    for part in parts:
        if isinstance(part, ast.Compare) and _is_misread(part, side):
            message = f"{test} takes the wrong branch when {where}"
            return Fault("version-test", name, message, _PARSE, part)
    if _is_refusing(gate, side):
        return Fault("demand-fails", name, f"the code demands {test}, and {where}")
    return None


def _missing_attribute(gate: Gate, side: VersionFacts) -> Fault | None:
    for part in parts_of(gate.test) if _is_refusing(gate, side) else ():
        match part:
            case ast.Call(ast.Name("hasattr"), [Reference() as owner, ast.Constant(str(name))]):
                message = f"the code demands {_as_written(gate)}"
                return Fault("demand-fails", f"{owner.spelling}.{name}", message)
            case Works():
                for lookup in filter(None, [it.lookup for it in part.references]):
                    with suppress(Unknown):  # To refuse without an optional package is no fault.
                        if not (side.works(lookup) or side.lacks_package_of(lookup)):
                            message = f"the code demands {_as_written(gate)}, and so {lookup.name}"
                            return Fault("demand-fails", lookup.name, message)
    return None


def _is_refusing(gate: Gate, side: VersionFacts) -> bool:
    is_open = bool(gate.raises) and not is_caught(gate.raises, gate.guard.catches)
    return is_open and side.can_be(gate.test, True) is False


def _as_written(gate: Gate) -> str:
    return f"`{ast.unparse(gate.written).removeprefix('not not ')[:200]}`"


def _version_in(parts: Sequence[ast.AST], side: VersionFacts) -> tuple[str, str]:
    for part in parts:
        match part:
            case Reference(lookup=Lookup(route) as lookup):
                for end, step in enumerate(route, 1):
                    with suppress(Unknown):
                        if re.fullmatch(r"(?i)(\w*_)?version(__|_info)?", step):
                            holder = Lookup(route[:end], *lookup[1:3])
                            value = side.value(holder)
                            if isinstance(value, tuple):
                                return holder.name, ".".join(map(str, value[:3]))
                            if isinstance(value, str):
                                return holder.name, value.partition(" ")[0]
            case ast.Call(Reference(lookup=Lookup(route)), [ast.Constant(str(name))]):
                with suppress(Unknown):
                    if route[-1] in ("version", "get_distribution"):
                        return f"{name}'s version", side.version_of(name)
    return "", ""


def _is_misread(test: ast.Compare, side: VersionFacts) -> bool:
    """Whether comparing text, or a float, gives what no reading of the numbers would."""
    operands = [test.left, *test.comparators]
    for symbol, *pair in zip(test.ops, operands, operands[1:], strict=False):
        versions = [_version_in(parts_of(it), side)[1] for it in pair]
        if versions.count("") != 1:
            continue
        mine = versions.index("") ^ 1
        with suppress(Unknown, Raises, TypeError):
            values = [Evaluator(side).value(it) for it in pair]
            seen, bound = _as_text(values[mine]), _as_text(values[mine ^ 1], is_bound=True)
            if not seen or not versions[mine].startswith(seen) or not _NUMBERS.fullmatch(bound):
                continue
            taken = compare(symbol, *values)
            readings = {
                compare(symbol, *(numbers[::-1] if mine else numbers))
                for numbers in _readings(release_of(versions[mine]), release_of(bound))
            }
            # A build's suffix makes equal versions unequal, which is no misreading.
            may_be_wrong = isinstance(symbol, _ORDER) or taken == isinstance(symbol, ast.Eq)
            if may_be_wrong and readings == {not taken}:
                return True
    return False


def _readings(version: tuple[int, ...], bound: tuple[int, ...]) -> list[list[tuple[int, ...]]]:
    """`> "1.7"` may mean after 1.7.0 or after every 1.7, and a suffix counts as later."""
    padded = (*bound, *[0] * (len(version) - len(bound)))
    return [[version[: len(bound)], bound], [version, padded], [(*version, 1), padded]]


def _as_text(value: object, is_bound: bool = False) -> str:
    if isinstance(value, list | tuple) and all(isinstance(it, str) for it in value):
        return ".".join(value)
    is_number = isinstance(value, float) or (is_bound and isinstance(value, int))
    return str(value) if is_number or isinstance(value, str) else ""


def _finding(scan: Scan, gate: Gate, fault: Fault, evidence: str, knowledge: Knowledge) -> Finding:
    """It takes the id of the known failure that waits behind it, if one does."""
    guarded = [use for use in scan.by_file.get(gate.location.file, ()) if use.guard.tests]
    tests = {test for use in guarded for test in use.guard.tests}
    tests = {test for test in tests if gate.test in parts_of(test)}
    behind = [use.name for use in guarded if tests.intersection(use.guard.tests)]
    known = (
        matching_failures.behind_gate(fault.name, behind, knowledge)
        if fault.kind == "version-test"
        else None
    )
    name = known.id if known else f"{fault.kind}[{fault.name}]"
    return at_use(gate.location, name, fault.message, fault.replacement, evidence)
