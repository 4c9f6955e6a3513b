"""Work out which of the project's guarded code runs on one stack."""

import ast
import operator
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from packaging.version import InvalidVersion, Version

from torchmatrix.project.code.distributions import likely_distributions
from torchmatrix.project.code.model import Guard, Lookup, Reference, Works
from torchmatrix.project.code.recorder import is_about_versions
from torchmatrix.uses.evaluation import Evaluator, Raises, Unknown
from torchmatrix_probe.records.cases import canonical_name

_RELEASE = re.compile(r"\d+(\.\d+)*")
# Most machines lack it, so the other branch of such a test is sure to run.
_RARE_HARDWARE = re.compile(r"\bis_(torch_)?([hntx]pu|xla|mps|mlu|musa|neuroncore)_available$")
_MOST_PARTS = 500


class PythonVersion(NamedTuple):
    """Stands in for `sys.version_info`."""

    major: int
    minor: int
    micro: int
    releaselevel: str = "final"
    serial: int = 0


class TorchVersion(str):
    """From torch 1.10, `torch.__version__` is text that compares as a version."""

    def _compare(self, other: Any, symbol: Any) -> bool:
        try:
            text = ".".join(map(str, other)) if isinstance(other, tuple | list) else str(other)
            return bool(symbol(Version(self), Version(text)))
        except InvalidVersion:
            return bool(symbol(str(self), other))

    def __lt__(self, other: Any) -> bool:
        return self._compare(other, operator.lt)

    def __le__(self, other: Any) -> bool:
        return self._compare(other, operator.le)

    def __gt__(self, other: Any) -> bool:
        return self._compare(other, operator.gt)

    def __ge__(self, other: Any) -> bool:
        return self._compare(other, operator.ge)

    def __eq__(self, other: object) -> bool:
        return self._compare(other, operator.eq)

    __hash__ = str.__hash__


def release_of(version: str) -> tuple[int, ...]:
    """The numbers that a version starts with, as written: `1.10.0` keeps its zero."""
    found = _RELEASE.match(version)
    return tuple(map(int, found[0].split("."))) if found else ()


class VersionFacts:
    """A stack of which only the versions are known. A range counts as not known."""

    def __init__(self, versions: Mapping[str, str]) -> None:
        self.versions = versions
        self._known: dict[tuple[ast.expr, bool], bool | None] = {}

    def version_of(self, distribution: str) -> str:
        """The version as the package would report it."""
        name = canonical_name(distribution)
        version = self.versions.get(name, "").removeprefix("==")
        if not re.fullmatch(r"\d[\w.+]*", version):
            raise Unknown
        is_short = version.count(".") == 1 and (name == "python" or name.startswith("torch"))
        return version + ".0" if is_short else version

    def value(self, lookup: Lookup) -> object:
        """The value of a name that holds a version."""
        match lookup.name.split("."):
            case ["typing" | "typing_extensions", "TYPE_CHECKING"]:
                return False
            case ["sys", "version"]:
                return self.version_of("python")
            case ["sys", "version_info", *field] if set(field) <= set(PythonVersion._fields):
                major, minor, micro, *_ = *release_of(self.version_of("python")), 0, 0
                whole = PythonVersion(major, minor, micro)
                return getattr(whole, field[0]) if field else whole
            case [module, "__version__"] | [module, "version", "__version__"]:
                names = [it for it in likely_distributions(module) if it in self.versions]
                return as_read(lookup, self.version_of(names[0] if names else module))
        raise Unknown

    def works(self, lookup: Lookup) -> bool:
        """Whether the name can be reached, which only an environment can say."""
        raise Unknown

    def lacks_package_of(self, lookup: Lookup) -> bool:
        """Whether the name's whole package is known to be missing."""
        return False

    def runs(self, guard: Guard) -> bool | None:
        """Whether code behind the guard can run. None when a test could not be worked out."""
        return _all([self.can_be(test, True) for test in guard.tests])

    def can_be(self, test: ast.expr, wanted: bool) -> bool | None:
        """Whether the test can come out as `wanted`, or None if that cannot be worked out.

        A part that is not about the environment, such as `args.fast`, can be either.
        """
        if (test, wanted) not in self._known:
            self._known[test, wanted] = None  # A flag that is defined by itself ends here.
            try:
                self._known[test, wanted] = self._can_be(test, wanted)
            except RecursionError:
                return None
        return self._known[test, wanted]

    def _can_be(self, test: ast.expr, wanted: bool) -> bool | None:
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                return self.can_be(operand, not wanted)
            case ast.BoolOp(symbol, operands):
                each = [self.can_be(operand, wanted) for operand in operands]
                return _all(each) if isinstance(symbol, ast.And) == wanted else _any(each)
            case Reference(value=ast.expr() as own):
                return self.can_be(own, wanted)
            case ast.Call(Reference(spelling=name)) if _RARE_HARDWARE.search(name):
                return None if wanted else True
            case ast.IfExp(choice, body, otherwise):
                ways = ((True, body), (False, otherwise))
                return _any(
                    [_all([self.can_be(choice, way), self.can_be(it, wanted)]) for way, it in ways]
                )
        try:
            return bool(Evaluator(self).value(test)) == wanted
        except Raises:
            return None
        except Unknown:
            return None if any(map(_asks_the_environment, parts_of(test))) else True


def as_read(lookup: Lookup, version: str) -> str:
    """The version as the code gets it: from torch 1.10, torch's own compares as a version."""
    is_clever = lookup.name == "torch.__version__" and release_of(version) >= (1, 10)
    return TorchVersion(version) if is_clever else version


@lru_cache(maxsize=4096)
def parts_of(test: ast.expr) -> Sequence[ast.AST]:
    """Like `ast.walk`, and through the project's flags."""
    found: list[ast.AST] = [test]
    seen = set(found)
    for part in found:
        own = [part.value] if isinstance(part, Reference) and part.value else []
        for child in (*ast.iter_child_nodes(part), *own):
            if child not in seen and len(found) < _MOST_PARTS:
                seen.add(child)
                found.append(child)
    return found


def _asks_the_environment(part: ast.AST) -> bool:
    match part:
        case Works():
            return True
        case ast.Call(ast.Name("hasattr" | "getattr"), [Reference(lookup=Lookup()), *_]):
            return True
        case Reference(lookup=None, spelling=spelling) if spelling.endswith(".version"):
            return False  # Of one of the project's own things, such as a data set.
        case Reference(spelling=spelling):
            return any(map(is_about_versions, spelling.split(".")))
    return False


def _all(each: list[bool | None]) -> bool | None:
    return False if False in each else None if None in each else True


def _any(each: list[bool | None]) -> bool | None:
    return True if True in each else None if None in each else False
