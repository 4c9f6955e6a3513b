"""The versions that a log reveals, and where they disagree."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass

from torchmatrix.errors import InputError
from torchmatrix.explain.cleaning import Line
from torchmatrix.explain.sentences import versions_in
from torchmatrix.project import pins
from torchmatrix.versions import cuda_of, minor
from torchmatrix_probe.records.cases import canonical_name

_MOST_VERSIONS = 400
_NUMBER = r"(?P<version>\d{1,4}(?:\.\d{1,4}){1,3})(?![\d*]|\.[\dx*])(?P<suffix>[\w.+]{0,40})"
_NAME = r"(?P<name>[A-Za-z][\w-]{1,40})"
_ALIASES = {"pytorch": "torch", "pil": "pillow", "transformer": "transformers"}
# A row of pip freeze, pip list or conda list, which collect_env marks.
_LISTED = re.compile(
    rf"(?:[*-] |\[(?:pip3?|conda)\] )?{_NAME}(?:==| +)(?P<version>\d\S*)(?: {{2,}}\S+){{0,2}}\Z"
)
_STATED = [
    re.compile(pattern, re.I)
    for pattern in (
        # collect_env, `transformers env` and issue templates.
        rf"^[\s*`-]*{_NAME}[*`]*(?: version(?: \([^)]{{1,12}}\))?|\.__version__)?"
        rf"[*`]*\s?:[\s*`]*v?{_NUMBER}",
        rf"^(?P<name>Python|PyTorch|torchvision|detectron2|numpy|Pillow) {{2,}}{_NUMBER}",
        rf"^Libc version: (?P<name>glibc)-{_NUMBER}",
        rf"^(?P<name>GCC) version: \(.{{1,80}}?\) {_NUMBER}",
        rf"^(?P<name>CUDA) used to build PyTorch: {_NUMBER}",
        rf"^(?P<name>CUDA compiler) +CUDA {_NUMBER}",
        rf"[/\\](?P<name>python){_NUMBER}[/\\](?:site|dist)-packages",
        rf"-packages[/\\]{_NAME}-{_NUMBER}[\w.+-]*\.(?:egg|dist-info)",
        rf"^(?P<name>NumPy) {_NUMBER} as it may crash",
        rf"(?P<name>PyTorch) >= [\d.]+ is required but found {_NUMBER}",
        rf"^Requirement already satisfied: {_NAME}\S* in .*\({_NUMBER}\)$",
    )
]
_WINDOWS_PYTHON = re.compile(r"\\Python3(\d\d?)\\")
_INSTALLED = re.compile(rf"(?<= ){_NAME}-{_NUMBER}")
_UNRELEASED = re.compile(r"\.?dev|(?:a|b|rc)\d")
_OTHER_CUDAS = ("cuda compiler", "torchvision cuda")
_HAS_A_VERSION = re.compile(r"\d\.\d|Python3")


@dataclass(frozen=True)
class Stated:
    name: str
    version: str
    line: int

    def __str__(self) -> str:
        return f"{self.version} (line {self.line})"


class VersionLines:
    """Takes what a tool printed or a report states, and never what someone suggests installing."""

    def __init__(self, names: Iterable[str]) -> None:
        self._names = {*names, "python", "cuda", *_OTHER_CUDAS}
        # A nightly or a vendor's build, which may lack what its number's release has.
        self.unreleased: set[str] = set()
        self._stated: dict[tuple[str, str], Stated] = {}
        self._said: dict[str, set[str]] = defaultdict(set)

    def add(self, line: Line) -> None:
        text = line.text.strip()[:2000]
        if not _HAS_A_VERSION.search(text):
            return
        if listed := _LISTED.match(text):
            self._add_listed(listed["name"], listed["version"], line.number)
        for found in _stated_in(text):
            name = canonical_name(found["name"])
            # Any other CUDA is the driver's or the toolkit's, which torch does not use.
            if name != "cuda" or "to build" in text:
                self._note(name, found["version"], line.number)
            self._note_build(_ALIASES.get(name, name), found["suffix"], line.number)
        if windows := _WINDOWS_PYTHON.search(text):
            self._note("python", f"3.{windows[1]}", line.number)
        for given, version in versions_in(text):
            name = _ALIASES.get(given.lower(), canonical_name(given))
            if name in self._names and name != "cuda" and len(self._said[name]) < 2:
                self._said[name].add(version)

    @property
    def only_said(self) -> dict[str, str]:
        """Those that a sentence gives in one way, and no tool printed."""
        printed = {name for name, _ in self._stated}
        said = self._said.items()
        return {name: min(each) for name, each in said if len(each) == 1 and name not in printed}

    def settle(self, pairs: Mapping[str, set[str]]) -> tuple[dict[str, str], list[str]]:
        """The versions that are stated in one way only, and each disagreement.

        `pairs` has the minor releases of torch that each one of torchvision was measured with.
        """
        by_name = defaultdict(list)
        for stated in sorted(self._stated.values(), key=lambda each: each.line):
            by_name[stated.name].append(stated)
        agreed, conflicts = {}, []
        for name, every in by_name.items():
            exact = max(every, key=lambda each: each.version.count("."))
            if others := [e for e in every if not f"{exact.version}.".startswith(f"{e.version}.")]:
                conflicts.append(
                    f"{name} is given as {exact} and as {others[0]}: there are two installs, or "
                    "these lines come from different environments."
                )
            else:
                agreed[name] = exact
        conflicts += _mismatches(agreed, pairs)
        versions = {name: each.version for name, each in agreed.items() if name not in _OTHER_CUDAS}
        return versions | self.only_said, conflicts

    def _add_listed(self, name: str, version: str, number: int) -> None:
        name = canonical_name(name)
        row = f"{_ALIASES.get(name, name)}=={version}"
        if row.partition("==")[0] not in self._names or len(self._stated) >= _MOST_VERSIONS:
            return
        # A row at a time, or two rows that disagree would be merged.
        with suppress(InputError):
            for wanted in pins.read_text(row, "the log").wanted:
                if release := re.match(r"\d{1,4}(\.\d{1,4}){1,3}", wanted.version or ""):
                    self._note(wanted.name, release[0], number)
                self._note_build(wanted.name, version.lstrip("0123456789."), number)

    def _note_build(self, name: str, suffix: str, number: int) -> None:
        if name in self._names and _UNRELEASED.match(suffix):
            self.unreleased.add(name)
        if (build := cuda_of(suffix, or_variant=True)) and build != "cpu":
            self._note("cuda" if name == "torch" else f"{name} cuda", build, number)

    def _note(self, name: str, version: str, number: int) -> None:
        name = _ALIASES.get(name, name)
        if version and name in self._names and len(self._stated) < _MOST_VERSIONS:
            self._stated.setdefault((name, version), Stated(name, version, number))


def _stated_in(text: str) -> Iterator[re.Match[str]]:
    if text.startswith("Successfully installed "):
        return _INSTALLED.finditer(text)
    return filter(None, (pattern.search(text) for pattern in _STATED))


def _mismatches(agreed: Mapping[str, Stated], pairs: Mapping[str, set[str]]) -> Iterator[str]:
    compiler, vision_cuda = map(agreed.get, _OTHER_CUDAS)
    torch, vision, cuda = map(agreed.get, ("torch", "torchvision", "cuda"))
    partners = pairs.get(minor(vision.version)) if vision else None
    # The newest torchvision may also go with a torch that has not been measured.
    is_measured = torch and any(minor(torch.version) in each for each in pairs.values())
    if torch and partners and is_measured and minor(torch.version) not in partners:
        yield (
            f"torchvision {vision} goes with torch {' or '.join(sorted(partners))}, "
            f"not with torch {torch}."
        )
    for what, other in (("detectron2's extension", compiler), ("torchvision", vision_cuda)):
        if other and cuda and other.version.split(".")[0] != cuda.version.split(".")[0]:
            yield f"{what} was compiled with CUDA {other}, but torch is built for CUDA {cuda}."
