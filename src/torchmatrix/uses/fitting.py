"""Whether the code around a trigger fits a record's `when`."""

import ast
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property

from torchmatrix.findings import Location
from torchmatrix.project.code import sources
from torchmatrix.project.code.model import Command, Scan, Use
from torchmatrix.uses.loaded_files import LoadedFiles
from torchmatrix.versions import within
from torchmatrix_probe.records import ranges, when
from torchmatrix_probe.records.cases import KnownFailure
from torchmatrix_probe.records.when import CodeTest

_COMMENT = re.compile(r"^[ \t]*#.*", re.M)
_DECORATORS = re.compile(r"\A(@.*\n)+")
_NATIVE_COMMENT = re.compile(r"^[ \t]*//.*", re.M)


def tests_of(failure: KnownFailure, versions: Mapping[str, str]) -> list[CodeTest]:
    """The record's tests that apply on these versions."""

    def applies(test: CodeTest) -> bool:
        name, wanted = ranges.split(test.pin)
        return name not in versions or bool(within(wanted, [versions[name]]))

    return [test for test in map(when.parse, failure.when) if not test.pin or applies(test)]


class CodeSearch:
    """Searches a project's code for the patterns of records. Lines of comment are left out."""

    def __init__(self, scan: Scan) -> None:
        self._scan = scan
        self._loaded = LoadedFiles(scan)
        self._written: dict[ast.AST, str] = {}
        self._anywhere: dict[tuple[str, str], bool] = {}

    def fits(self, site: Use | Command, test: CodeTest) -> bool:
        """Whether the test holds for this use or command."""
        if test.place in ("uses", "project", "native"):
            return self._is_anywhere(test) == test.is_wanted
        if isinstance(site, Command):
            return bool(re.search(test.pattern, site.text)) == test.is_wanted
        if test.place == "keyword":
            is_passed = any(re.fullmatch(test.pattern, it) for it in site.keywords)
            return site.call is not None and is_passed == test.is_wanted
        text = self._text_around(site, test.place)
        return text is not None and bool(re.search(test.pattern, text, re.M)) == test.is_wanted

    def places_of(self, test: CodeTest) -> Iterator[Location]:
        """Each place where the pattern is. Notebooks are left out, as their lines are in JSON."""
        for file, text in self._files(test.place).items():
            is_plain = not file.lower().endswith(".ipynb")
            for found in re.finditer(test.pattern, text, re.M) if is_plain else ():
                yield sources.place_in(file, text, *found.span())

    def _is_anywhere(self, test: CodeTest) -> bool:
        key = test.place, test.pattern
        if key not in self._anywhere:
            texts = self._names if test.place == "uses" else self._files(test.place).values()
            self._anywhere[key] = any(map(re.compile(test.pattern, re.M).search, texts))
        return self._anywhere[key]

    def _text_around(self, use: Use, place: str) -> str | None:
        """None when the use has no such place. Outside any function, the file stands for one."""
        if place == "loaded":
            return "tensors" if self._loaded.is_plain(use) else "anything"
        classes = [it for it in use.around if isinstance(it, ast.ClassDef)]
        functions = [it for it in use.around if not isinstance(it, ast.ClassDef)]
        if place == "file" or (place == "function" and not functions):
            return self._python[use.file]
        nodes: Mapping[str, Sequence[ast.AST | None]] = {
            "call": [use.call],
            "function": functions,
            "class": classes,
            "subclass": classes if use.kind == "base" else [],
        }
        if not (nodes[place] and (node := nodes[place][-1])):
            return None
        if node not in self._written:
            text = ast.unparse(node)
            # A pattern for a class may be anchored at `class`, which its decorators come before.
            self._written[node] = _DECORATORS.sub("", text) if place == "subclass" else text
        return self._written[node]

    def _files(self, place: str) -> Mapping[str, str]:
        return self._native if place == "native" else self._python

    @cached_property
    def _names(self) -> list[str]:
        return [name for by_name in self._scan.by_package.values() for name in by_name]

    @cached_property
    def _python(self) -> Mapping[str, str]:
        return {file: _COMMENT.sub("", text) for file, text in self._scan.texts.items()}

    @cached_property
    def _native(self) -> Mapping[str, str]:
        texts = {it: sources.text_of(self._scan.root / it) for it in self._scan.native_files}
        return {file: _NATIVE_COMMENT.sub("", text) for file, text in texts.items()}
