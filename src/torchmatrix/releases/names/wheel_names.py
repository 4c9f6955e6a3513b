"""Read the names of a whole release from its wheel, without running any of it."""

import re
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from torchmatrix.errors import Unfinished
from torchmatrix.releases.names.model import ITSELF, Entry, Module, Modules, When
from torchmatrix.releases.names.source import Source, read_source

_MODULE_FILE = re.compile(
    r"(?:[^/]+\.data/(?:pure|plat)lib/)?((?:[A-Za-z_]\w*/)*[A-Za-z_]\w*)"
    r"(\.pyi?|(?:\.[\w-]+)?\.(?:so|pyd))",
    re.ASCII,
)
_LARGEST_FILE, _MOST_SOURCE = 20_000_000, 400_000_000


@dataclass
class WheelNames:
    """A release's modules, and apart from them what its `.pyi` files say."""

    modules: Modules
    stubs: Modules


@dataclass
class WheelReader:
    """Reads releases one after another, and parses only the files that have changed."""

    _parsed: dict[tuple[str, int, int], Source] = field(default_factory=dict)

    def read(self, wheel: zipfile.ZipFile) -> WheelNames:
        """The names in a wheel. A compiled module may have any, beyond those of its stub."""
        sources: dict[str, Source] = {}
        stubs: dict[str, Source] = {}
        compiled: list[str] = []
        parsed = {}
        for info, name, ending in _module_files(wheel):
            is_package = name.endswith(".__init__")
            name = name.removesuffix(".__init__")
            if ending not in (".py", ".pyi"):
                is_library = not ending.count(".") > 1 and ".lib" in name
                compiled += [] if is_library else [name]
            elif info.file_size > _LARGEST_FILE:
                compiled.append(name)
            else:
                key = (info.filename, info.CRC, info.file_size)
                parsed[key] = self._parsed.get(key) or read_source(
                    name, _content(wheel, info), is_package=is_package, is_stub=ending == ".pyi"
                )
                (stubs if ending == ".pyi" else sources)[name] = parsed[key]
        self._parsed = parsed
        for name in compiled:
            sources.setdefault(name, stubs.get(name) or _empty(is_open=True))
        for name in [name for source in sources.values() for name in source.registers]:
            sources.setdefault(name, _empty(is_open=True))
        for name in list(sources):
            while (name := name.rpartition(".")[0]) and name not in sources:
                sources[name] = _empty(is_open=False)
        modules = _Linker(sources).all()
        for name, source in sources.items():
            if source.gives:
                top = name.partition(".")[0]
                given = tuple(sorted({*modules[top][ITSELF].takes, *source.gives}))
                modules[top] = {**modules[top], ITSELF: replace(modules[top][ITSELF], takes=given)}
        return WheelNames(modules, _Linker(stubs).all())


def _module_files(wheel: zipfile.ZipFile) -> Iterator[tuple[zipfile.ZipInfo, str, str]]:
    total = 0
    for info in sorted(wheel.infolist(), key=lambda it: it.header_offset):
        if found := _MODULE_FILE.fullmatch(info.filename):
            total += info.file_size if found[2].startswith(".py") else 0
            if total > _MOST_SOURCE:
                raise Unfinished(f"it has over {_MOST_SOURCE // 10**6} MB of Python to index")
            yield info, found[1].replace("/", "."), found[2]


def _content(wheel: zipfile.ZipFile, info: zipfile.ZipInfo) -> bytes:
    """With lazy_loader's `attach_stub`, a package exports what its stub imports."""
    content, stub = wheel.read(info), f"{info.filename}i"
    is_lazy = b".attach_stub(__name__" in content and stub in wheel.namelist()
    return (
        re.sub(rb"(?m)^__getattr__\b.*", lambda _: wheel.read(stub), content)
        if is_lazy
        else content
    )


def _empty(*, is_open: bool) -> Source:
    return Source({ITSELF: Entry("module", is_open=is_open, is_compiled=is_open)})


class _Linker:
    """Gives each module the names that it takes from others with `*`, or exports lazily."""

    def __init__(self, sources: dict[str, Source]) -> None:
        self._sources = sources
        self._linked: Modules = {}
        self._below: dict[str, list[str]] = {}
        for name in (name for name, source in sources.items() if source.listed):
            if name.rpartition(".")[2].startswith(("modular_", "convert_")):
                continue  # transformers' templates and scripts, which it does not export.
            above = name
            while above := above.rpartition(".")[0]:
                self._below.setdefault(above, []).append(name)

    def all(self) -> Modules:
        return {name: self._link(name) for name in self._sources}

    def _link(self, name: str) -> Module:
        source = self._sources[name]
        if name not in self._linked:
            self._linked[name] = source.entries  # What a circle of imports sees.
            if source.stars or source.exports_all_below:
                self._linked[name] = self._with_what_it_takes(name, source)
        return self._linked[name]

    def _with_what_it_takes(self, name: str, source: Source) -> Module:
        taken: Module = {}
        is_open = source.entries[ITSELF].is_open
        for module, when in source.stars:
            if "dummy_" in module:  # Placeholders for when a backend is missing.
                when = "sometimes" if when == "always" else when
            names, is_complete = self._exports_of(module)
            is_open |= not is_complete and when != "for types"
            for each, own_when in names.items():
                entry = Entry("alias", f"{module}:{each}", own_when if when == "always" else when)
                if when == "always" or each not in taken:
                    taken[each] = entry
        root = f"{name}.models" if "." not in name else name
        for module in self._below.get(root, ()) if source.exports_all_below else ():
            for each in self._sources[module].listed or ():
                taken[each] = Entry("alias", f"{module}:{each}", "lazily")
        own = {
            each: entry
            for each, entry in source.entries.items()
            if entry.when != "for types" or each not in taken or entry.kind != "alias"
        }
        itself = source.entries[ITSELF]
        return {**taken, **own, ITSELF: replace(itself, is_open=is_open)}

    def _exports_of(self, module: str) -> tuple[dict[str, When], bool]:
        """The names that `import *` takes from a module, and whether those are all of them."""
        if module not in self._sources:
            return {}, False
        entries, listed = self._link(module), self._sources[module].listed
        if listed is not None:
            return dict.fromkeys(listed, "always"), True
        names: dict[str, When] = {
            name: "always" if entry.when == "lazily" else entry.when
            for name, entry in entries.items()
            if name[:1] not in ("", "_") and "." not in name and entry.when != "for types"
        }
        return names, not entries[ITSELF].is_open
