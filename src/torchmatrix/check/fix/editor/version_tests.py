"""Make a test that reads a version as text, or as a float, compare whole numbers."""

import ast
import copy
import re
from collections.abc import Iterator

from torchmatrix.check.fix.editor.names import Names, dotted_name
from torchmatrix.check.fix.editor.source import Node, Source
from torchmatrix.check.fix.editor.text import Splice
from torchmatrix.errors import CannotEdit
from torchmatrix.uses.evaluation import Evaluator, Raises, Unknown
from torchmatrix.uses.guard_evaluation import VersionFacts

_SYMBOLS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
# What the test makes of these shows which parts of the version it means to read.
_SAMPLES = ("1.2.3", "1.12.3")


def compared_as_numbers(source: Source, names: Names, test: Node) -> list[Splice]:
    """Rewrite each comparison in the test that is between a version and a constant."""
    comparisons = [node for node in ast.walk(test) if isinstance(node, ast.Compare)]
    splices = [splice for each in comparisons for splice in _rewritten(source, names, each)]
    if not splices:
        raise CannotEdit("it is not a comparison of a version with a constant")
    return splices


def _rewritten(source: Source, names: Names, test: ast.Compare) -> Iterator[Splice]:
    if len(test.ops) > 1 or type(test.ops[0]) not in _SYMBOLS or "#" in source.written(test):
        return
    symbol, (reading, constant) = _SYMBOLS[type(test.ops[0])], (test.left, *test.comparators)
    if _numbers(source, reading):
        symbol, reading, constant = _MIRRORED.get(symbol, symbol), constant, reading
    bound, reading = _numbers(source, constant), _followed(source, names, reading)
    holders = [node for node in ast.walk(reading) if _holds_a_version(node)]
    if not (2 <= len(bound) <= 3 and len(holders) == 1):
        return
    version, parts = dotted_name(holders[0]), _parts_read(reading)
    root = version.partition(".")[0]
    if parts < len(bound) or names.bindings(root, test) != names.bindings(root, reading):
        return
    if parts > len(bound):
        if symbol in ("==", "!="):
            return
        symbol = {">": ">=", "<=": "<"}.get(symbol, symbol)  # As text, "1.7.0" is above "1.7".
    elif bound[2:] == (0,) and symbol in ("<", ">="):
        bound = bound[:2]
    quote = "'" if "'" in source.written(test) else '"'
    if len(bound) == 2:
        numbers = f"{version}.split({quote}.{quote})[:2]"
    else:  # The third part may end in +cu118 or a0.
        numbers = rf"{names.spell('re.findall', test)}(r{quote}\d+{quote}, {version})[:3]"
    as_tuple, each, as_int = (names.spell(name, test) for name in ("tuple", "map", "int"))
    yield source.replace(test, f"{as_tuple}({each}({as_int}, {numbers})) {symbol} {bound}")


def _numbers(source: Source, node: ast.expr) -> tuple[int, ...]:
    """Those of "1.10", of 1.10 as it is written, or of ["1", "10"]."""
    match node:
        case ast.Constant(str(text)):
            pass
        case ast.Constant(float()):
            text = source.written(node)
        case ast.List(items) | ast.Tuple(items):
            values = [getattr(item, "value", None) for item in items]
            text = ".".join(each if isinstance(each, str) else "?" for each in values)
        case _:
            return ()
    return tuple(map(int, text.split("."))) if re.fullmatch(r"[0-9]+(\.[0-9]+)+", text) else ()


def _followed(source: Source, names: Names, node: ast.expr) -> ast.expr:
    """A variable that is set once stands for its value."""
    bindings = names.bindings(node.id, node) if isinstance(node, ast.Name) else []
    match [source.parents[each] for each in bindings]:
        case [ast.Assign([ast.Name()], value)]:
            return value
    return node


def _holds_a_version(node: ast.AST) -> bool:
    name = dotted_name(node)
    return name.rpartition(".")[2] == "__version__" or name.endswith(".version.cuda")


def _parts_read(reading: ast.expr) -> int:
    """How many leading parts of a version the expression gives, as text or a float. Else 0."""
    for sample in _SAMPLES:
        try:
            value = Evaluator(VersionFacts({})).value(
                _Sampled(sample).visit(copy.deepcopy(reading))
            )
        except (Unknown, Raises):
            continue
        if isinstance(value, list | tuple) and all(isinstance(each, str) for each in value):
            value = ".".join(value)
        parts = str(value).split(".") if isinstance(value, str | float) else []
        if parts == sample.split(".")[: len(parts)]:
            return len(parts)
    return 0


class _Sampled(ast.NodeTransformer):
    def __init__(self, sample: str) -> None:
        self._sample = sample

    def generic_visit(self, node: ast.AST) -> ast.AST:
        return ast.Constant(self._sample) if _holds_a_version(node) else super().generic_visit(node)
