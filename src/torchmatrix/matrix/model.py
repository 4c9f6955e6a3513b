"""Stacks, as data."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import Enum
from pathlib import Path

from torchmatrix.files import digest
from torchmatrix_probe.redaction import is_secret, without_credentials


class Kind(Enum):
    """How a pin chooses its release."""

    EXACT = "exact"
    SERIES = "series"  # `1.9`: the newest 1.9.x
    RANGE = "range"
    ANY = "any"
    LATEST = "latest"
    PRE = "pre"
    NIGHTLY = "nightly"
    URL = "url"  # a wheel or an archive
    NONE = "none"


@dataclass(frozen=True)
class Pin:
    """What a stack asks of one package. `text` is the pin as it was typed."""

    name: str
    text: str
    kind: Kind
    specifier: str = ""
    extras: str = ""
    marker: str = ""

    def requirement(self, specifier: str | None = None) -> str:
        """The pin as pip takes it, with another specifier if one is given."""
        chosen = self.specifier if specifier is None else specifier
        return self.name + self.extras + chosen + (f" ; {self.marker}" if self.marker else "")


@dataclass(frozen=True)
class Source:
    """A package that is built against the stack's own torch."""

    name: str
    text: str
    path: Path | None = None
    url: str = ""
    ref: str = ""
    subdirectory: str = ""
    extras: tuple[str, ...] = ()
    marker: str = ""


@dataclass(frozen=True)
class ProjectIndex:
    """An index, or a page or folder of wheels, that a project's own files name."""

    # As it was typed, without credentials: the same in every checkout.
    text: str
    # With its credentials. A `${VARIABLE}` in it is expanded when the index is asked.
    location: str = field(repr=False)
    # Credentials may be in variables that are named after it.
    name: str = ""
    # These come from no index that does not list them here.
    packages: tuple[str, ...] = ()
    # It is asked for no other packages than those.
    is_explicit: bool = False
    # It replaces the user's indexes for those packages' dependencies too.
    is_default: bool = False
    is_flat: bool = False
    is_insecure: bool = False
    # Other indexes supply the releases that it lacks, as with uv's unsafe index strategies.
    is_merged: bool = False
    # HTTP statuses, besides 404, with which it says that it lacks a package.
    ignored_codes: tuple[int, ...] = ()
    # It is not asked for these. As in `packages`, each is a name or a pattern such as `corp-*`.
    excluded: tuple[str, ...] = ()
    # Where and why its setting could not be read. Nothing is resolved until that is mended.
    problem: str = ""

    @property
    def key(self) -> str:
        """A digest that stands for it in locks, which are published and must not name its host."""
        return digest(self.text)


@dataclass(frozen=True)
class Hashes:
    """The files of one release, or of one URL, that a project accepts."""

    name: str
    # A version, or a URL without its credentials. A pin that moves leaves its hashes behind.
    release: str
    sha256: tuple[str, ...]


@dataclass(frozen=True)
class Stack:
    """One set of versions to install and measure."""

    name: str
    python: str | None = None
    cuda: str | None = None
    pins: tuple[Pin, ...] = ()
    sources: tuple[Source, ...] = ()
    constraints: tuple[str, ...] = ()
    as_of: str | None = None
    interpreter: Path | None = None
    variables: Mapping[str, str] = field(default_factory=dict)
    stand_in: str | None = None
    required: bool = False
    accepted: Mapping[str, str] = field(default_factory=dict)
    tags: tuple[str, ...] = ()
    from_axes: bool = False
    notes: tuple[str, ...] = ()
    # With no `python`: those that the project supports, which are preferred.
    pythons: tuple[str, ...] = ()
    # The project's data that a source build may use in place.
    shared: tuple[Path, ...] = ()
    # In the order in which they are asked, and before the user's own.
    indexes: tuple[ProjectIndex, ...] = ()
    hashes: tuple[Hashes, ...] = ()
    # The packages that are installed whatever they require, and whatever is required of them.
    no_deps: tuple[str, ...] = ()

    def pin(self, name: str) -> Pin | None:
        """The pin of this package, if there is one."""
        return next((pin for pin in self.pins if pin.name == name), None)

    @property
    def pins_as_text(self) -> dict[str, str]:
        """Each pin as it was typed, with python and cuda, and safe to print."""
        texts = {"python": self.python, "cuda": self.cuda}
        texts |= {pin.name: pin.text for pin in self.pins}
        texts |= {source.name: source.text for source in self.sources}
        secrets = {name: os.environ[name] for name in os.environ if is_secret(name)}
        return {name: without_credentials(text, secrets) for name, text in texts.items() if text}

    @property
    def summary(self) -> str:
        """The pins and settings in one line."""
        settings = {"interpreter": self.interpreter, "as of": self.as_of, "stand-in": self.stand_in}
        pins = {
            name: f"{text} (no-deps)" if name in self.no_deps else text
            for name, text in self.pins_as_text.items()
        }
        parts = [f"{name} {text}" for name, text in (pins | settings).items() if text]
        return ", ".join([*parts, *(["required"] if self.required else [])])

    @property
    def fingerprint(self) -> str:
        """A key that changes when the stack asks for something else. Committed locks hold it."""
        # A location counts as it was typed, so that another checkout has the same fingerprint.
        asked = [
            f"{pin.kind.value} {pin.requirement(pin.text if pin.kind is Kind.URL else None)}"
            for pin in self.pins
        ]
        asked += [f"source {source.text} {','.join(source.extras)}" for source in self.sources]
        asked += [f"constraint {constraint}" for constraint in self.constraints]
        asked += [f"python {python}" for python in self.pythons]
        asked += [
            f"index {place} {index.key} {index.packages} {index.is_explicit} {index.is_default}"
            f" {index.is_merged}"
            for place, index in enumerate(self.indexes)
        ]
        asked += [f"index {i.key} excludes {i.excluded}" for i in self.indexes if i.excluded]
        asked += [f"hashes {each.name} {each.release} {each.sha256}" for each in self.hashes]
        asked += [f"no-deps {name}" for name in self.no_deps]
        asked = sorted(without_credentials(text, {}) for text in asked)
        return digest(self.python, self.cuda, self.as_of, asked, str(self.interpreter or ""))


@dataclass(frozen=True)
class Project:
    """What `project:` in matrix.yaml says."""

    root: Path
    pins: tuple[Pin, ...] = ()
    sources: tuple[Source, ...] = ()
    constraints: tuple[str, ...] = ()
    setup: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    cases: tuple[str, ...] = ()
    # Whether to run the whole catalogue, and not only what its code can meet.
    all_cases: bool = False
    # Data that is used in place, and not through a private copy.
    shared: tuple[Path, ...] = ()
    indexes: tuple[ProjectIndex, ...] = ()
    hashes: tuple[Hashes, ...] = ()
    # Locks and requirements files whose hashes are enforced, though their pins are not taken.
    hash_files: tuple[Path, ...] = ()
    # The build of torch that a URL of PyTorch's index asks for.
    cuda: str | None = None
    notes: tuple[str, ...] = ()
