"""Tell the project's own modules from other packages, and follow names through them."""

import ast
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from torchmatrix.project.code.distributions import STANDARD, WELL_KNOWN
from torchmatrix.project.code.model import INSTANCE, STAR, Lookup, Use
from torchmatrix.project.code.quoting import is_flag_or_version, value_of
from torchmatrix.project.code.statements import FileReader
from torchmatrix.project.code.values import Value

_MODULES = (".py", ".pyw", ".pyx", ".so", ".pyd")
_DEEPEST = 10


class Linked(NamedTuple):
    """A name in another package, or the value of one of the project's own."""

    lookup: Lookup | None
    tests: tuple[ast.expr, ...] = ()
    value: ast.expr | None = None
    # Where the value of an own name comes from, and the steps that are left after that name.
    held: Value = ()
    rest: tuple[str, ...] = ()


class Linker:
    """Resolves imports among the project's own files."""

    def __init__(self, files: Iterable[str], readers: Mapping[str, FileReader], name: str) -> None:
        self._readers = readers
        # By path with no suffix: `a/b` is a/b.py or a/b/__init__.py.
        self._modules: dict[str, str] = {}
        self._folders: set[str] = set()
        for file in files:
            if file.endswith(_MODULES):
                folder, base = posixpath.split(file)
                stem = base.partition(".")[0]
                self._modules[folder if stem == "__init__" else posixpath.join(folder, stem)] = file
                self._folders.update(_upwards(folder))
        # The project may itself be a package, which its files import by name.
        self._name = name if "" in self._modules else None
        self._names = {posixpath.basename(it) for it in (*self._modules, *self._folders)}
        self._starts: dict[tuple[str, tuple[str, ...]], str | None] = {}
        self.own: set[str] = set()
        self.importers: dict[str, set[str]] = {}

    def may_be_own(self, module: str, uses: Iterable[Use]) -> bool:
        """Whether a namesake, in a folder that may be put on the path, has all that is used."""
        if module not in self._names:
            return False
        paths = [it for it in {*self._modules, *self._folders} if posixpath.basename(it) == module]
        routes = (use.lookup.route for use in uses)
        wanted = {route[1] for route in routes if len(route) > 1} - {STAR, "__file__"}
        return any(
            all(self._offers(path, it) for it in wanted) if wanted else path in self._modules
            for path in paths
        )

    def _offers(self, path: str, name: str) -> bool:
        if self._exists(f"{path}/{name}"):
            return True
        reader = self._readers.get(self._modules.get(path, ""))
        return bool(name in reader.top.names or reader.stars) if reader else path in self._modules

    def start(self, file: str, route: tuple[str, ...]) -> str | None:
        """The path of the route's first step, or None when it is not the project's."""
        if route[0] not in self._names and route[0][0] != "." and route[0] != self._name:
            return None
        key = (file, route[:2])
        if key not in self._starts:
            self._starts[key] = self._start(file, route)
        return self._starts[key]

    def link(self, file: str, lookup: Lookup, depth: int = 0) -> list[Linked]:
        """Follow a name through the project's modules, to another package or to a value."""
        path = self.start(file, lookup.route)
        if path is None:
            return [Linked(lookup)]
        modules = self._along(path, lookup.route[1:])
        for each in filter(None, modules):
            self.importers.setdefault(each, set()).add(file)
        module, rest = modules[-1], lookup.route[len(modules) :]
        rest = rest[1:] if rest[:1] == (STAR,) else rest
        if not rest or module not in self._readers or depth > _DEEPEST:
            return []
        return list(self._exported(module, rest, lookup, depth + 1))

    def loaded_by(self, file: str, route: tuple[str, ...]) -> list[str]:
        """The project's files that importing this route runs."""
        path = self.start(file, route)
        return [] if path is None else list(filter(None, self._along(path, route[1:])))

    def _along(self, path: str, steps: tuple[str, ...]) -> list[str]:
        """The file of each module on the way, which is empty for a folder without one."""
        paths = [path]
        for step in steps:
            if not self._exists(inner := posixpath.join(paths[-1], step)):
                break
            paths.append(inner)
        return [self._modules.get(it, "") for it in paths]

    def _exported(
        self, module: str, steps: tuple[str, ...], original: Lookup, depth: int
    ) -> Iterator[Linked]:
        reader, name = self._readers[module], steps[0]
        bindings = reader.top.find(name, ())
        if len(steps) == 1 and is_flag_or_version(bindings):
            yield Linked(None, value=value_of(bindings, name))
        found = [(it.lookup, it.tests) for it in bindings if it.lookup]
        if not bindings and name != INSTANCE and depth < _DEEPEST // 2:
            found = [(star.then(STAR, name), tests) for star, tests in reader.stars]
        for lookup, tests in found:
            called = Lookup(*lookup.then(*steps[1:])[:3], *original[3:])
            for linked in self.link(module, called, depth):
                yield linked._replace(tests=tests + linked.tests)
        if held := sum((it.held for it in bindings), ()):
            yield Linked(None, held=held, rest=steps[1:])

    def _exists(self, path: str) -> bool:
        return path in self._modules or path in self._folders

    def _start(self, file: str, route: tuple[str, ...]) -> str | None:
        first, folders = route[0], list(_upwards(posixpath.dirname(file)))
        if first[0] == ".":
            return folders[len(first) - 1] if len(first) <= len(folders) else ".."
        if first == self._name:
            self.own.add(first)
            return ""
        for folder in (*folders, *(posixpath.join(it, "src") for it in folders)):
            if self._is_in(folder, route, file):
                self.own.add(first)
                return posixpath.join(folder, first)
        return None

    def _is_in(self, folder: str, route: tuple[str, ...], importer: str) -> bool:
        """To take a package for the project's own is to leave it unchecked, so this is strict."""
        path = posixpath.join(folder, route[0])
        found = self._modules.get(path)
        if found == importer and not importer.endswith("__init__.py"):
            return False
        is_on_the_path = folder not in self._modules
        if route[0] in STANDARD or route[0] in WELL_KNOWN:
            return bool(found) and is_on_the_path and posixpath.basename(folder) in ("", "src")
        # A folder with no __init__.py loses to an installed package of its name.
        has_the_child = len(route) > 1 and self._exists(f"{path}/{route[1]}")
        return has_the_child or (bool(found) and is_on_the_path)


def _upwards(folder: str) -> Iterator[str]:
    while folder:
        yield folder
        folder = posixpath.dirname(folder)
    yield ""
