"""What a project's index options mean for the packages that are installed with them."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path

from packaging.version import Version

from torchmatrix.errors import InputError
from torchmatrix.families import MOVE_WITH_TORCH
from torchmatrix.matrix.model import Hashes, Kind, Pin, ProjectIndex
from torchmatrix.versions import cuda_in_url
from torchmatrix_probe.redaction import without_credentials

FOR_ONE_TORCH = "is not used, as its wheels fit one release of torch only"
_PYPI = re.compile(r"https?://(www\.)?pypi\.(python\.)?org(/|$)", re.I)
_PYTORCHS = re.compile(r"https?://download(-r2)?\.pytorch\.org(/|$)", re.I)
# Public wheels that are built for one torch, where a stack has to take another.
_FOR_ONE_TORCH = re.compile(
    r"https?://(dl\.fbaipublicfiles\.com|data\.pyg\.org|pytorch-geometric\.com|data\.dgl\.ai"
    r"|download\.openmmlab\.com)/.*(torch-?[0-9$]|_pyt[0-9])",
    re.I,
)
_INDEX_SETTING = re.compile(
    r"(^|\s)(--(extra-|default-|no-)?index|--find-links|--pypi-url|-[if]([\s=./]|\w+:|$))"
    r"|\[\[(tool\.\w+\.)?(index|source)\]|^(extra-)?index-url ?=|^find-links ?=",
    re.M,
)


def is_pytorchs(url: str) -> bool:
    """Whether this is PyTorch's index, which a stack reaches through its CUDA build."""
    mirror = os.environ.get("TORCHMATRIX_PYTORCH_INDEX", "").rstrip("/")
    return bool(_PYTORCHS.match(url) or (mirror and f"{url}/".startswith(f"{mirror}/")))


def is_for_one_torch(url: str) -> bool:
    """Whether this is a maker's page of wheels for one release of torch."""
    return bool(_FOR_ONE_TORCH.match(url))


def is_pypi(url: str) -> bool:
    """Whether this is PyPI, for which the user's own index stands."""
    return bool(_PYPI.match(url))


def is_surely_public(name: str) -> bool:
    """Whether this is torch, or a package that stacks move with it. No project has its own."""
    return name in ("transformers", "numpy", "pillow") or bool(MOVE_WITH_TORCH.fullmatch(name))


def names_an_index(text: str) -> bool:
    """Whether text that could not be parsed has an index setting that is not for public ones."""
    urls = re.findall(r"""\w+://[^\s"']+""", text)
    is_public = urls and not any(project_index(url, None, None) for url in urls)
    return bool(_INDEX_SETTING.search(text)) and not is_public


def project_index(location: str, folder: Path | None, root: Path | None) -> ProjectIndex | None:
    """The index at a URL or path, or None if it is public. Paths start from `folder` or `root`."""
    if is_pypi(location) or is_pytorchs(location) or is_for_one_torch(location):
        return None
    if "://" in location or location.startswith("${"):
        text = re.sub(r"(?<=://)[^/]*@", "", location).rstrip("/")
        return ProjectIndex(without_credentials(text, {}), location)
    path = os.path.expanduser(location.removeprefix("file:"))
    beside = folder and os.path.exists(folder / path)
    whole = os.path.abspath(((folder if beside else root) or Path()) / path)
    return ProjectIndex(path if os.path.isabs(path) else os.path.relpath(whole, root), whole)


@dataclass
class Scope:
    """One install, such as a requirements file or a pip command: its indexes and its packages."""

    extras: list[ProjectIndex] = field(default_factory=list)
    default: ProjectIndex | None = None
    packages: list[str] = field(default_factory=list)
    # Those of `packages` that are said to come from a public index.
    public: list[str] = field(default_factory=list)
    trusted_hosts: list[str] = field(default_factory=list)
    has_no_index: bool = False
    names_pypi: bool = False
    names_pytorchs: bool = False
    # The build that a URL of PyTorch's index names.
    cuda: str | None = None

    def take(
        self, option: str, value: str, folder: Path | None, root: Path | None, name: str = ""
    ) -> None:
        """Apply one of pip's index options."""
        if option == "--no-index":
            self.has_no_index = True
        elif option == "--trusted-host":
            self.trusted_hosts.append(value)
        else:
            index = project_index(value, folder, root)
            index = index and replace(index, name=name, is_flat=option == "--find-links")
            self.add(value, index, is_default=option == "--index-url")

    def add(self, url: str, index: ProjectIndex | None, *, is_default: bool = False) -> None:
        """Add the index at `url`. `index` is what `project_index` made of it."""
        if is_default:
            self.default = index
        elif index:
            self.extras.append(index)
        self.names_pypi |= is_pypi(url) and not is_default
        if is_pytorchs(url):
            self.names_pytorchs = True
            self.cuda = cuda_in_url(url) or self.cuda

    def inherited(self) -> "Scope":
        """A copy for a command that runs with these settings, and may add its own."""
        return replace(
            self, extras=[*self.extras], trusted_hosts=[*self.trusted_hosts], packages=[]
        )

    def indexes(self) -> list[ProjectIndex]:
        """The indexes to ask. Extra ones are first, so no mirror is asked for a private name."""
        every = [*self.extras, *filter(None, [self.default])]
        if self.has_no_index:
            every = [index for index in every if index.is_flat]
        every = [replace(i, is_insecure=True) if self._trusts(i) else i for i in every]
        if not (every and (self.has_no_index or (self.default and not self.names_pypi))):
            return every
        names = [
            name
            for name in self.packages
            if name not in self.public
            if not (self.names_pytorchs and MOVE_WITH_TORCH.fullmatch(name))
        ]
        every = [replace(index, packages=tuple(names)) for index in every]
        return [*every[:-1], replace(every[-1], is_default=True)]

    def _trusts(self, index: ProjectIndex) -> bool:
        host = index.text.partition("://")[2].partition("/")[0]
        return bool({host, host.rpartition(":")[0]} & set(self.trusted_hosts))


def combined(indexes: Iterable[ProjectIndex]) -> tuple[ProjectIndex, ...]:
    """One entry for each index, with all that was said of it."""
    by_text: dict[str, ProjectIndex] = {}
    for new in indexes:
        old = by_text.get(new.text, new)
        by_text[new.text] = ProjectIndex(
            old.text,
            location=max(old.location, new.location, key=len),  # The one with credentials.
            name=old.name or new.name,
            packages=tuple(sorted({*old.packages, *new.packages})),
            is_explicit=old.is_explicit and new.is_explicit,
            is_default=old.is_default or new.is_default,
            is_flat=old.is_flat or new.is_flat,
            is_insecure=old.is_insecure or new.is_insecure,
            is_merged=old.is_merged or new.is_merged,
            ignored_codes=old.ignored_codes or new.ignored_codes,
            excluded=old.excluded or new.excluded,
            problem=old.problem or new.problem,
        )
    return tuple(sorted(by_text.values(), key=lambda index: index.is_default))


def check_all_were_read(indexes: Iterable[ProjectIndex]) -> None:
    """Raise InputError for an index setting that could not be read."""
    for index in indexes:
        if index.problem:
            raise InputError(
                f"{index.problem}; correct it first: without that index, a private package could "
                "be taken from a public one."
            )


def has_its_own_index(name: str, indexes: Iterable[ProjectIndex]) -> bool:
    """Whether the project ties this package to an index that is no stand-in for PyPI."""
    return any(name in index.packages and index.is_explicit for index in indexes)


def hashes_of(pin: object, sha256: Iterable[str]) -> Hashes:
    """The hashes of a requirement. Like pip, raises ValueError unless it is one release or file."""
    if not (isinstance(pin, Pin) and pin.kind in (Kind.EXACT, Kind.URL)):
        raise ValueError("a requirement with --hash must be one file, or be pinned with ==")
    if pin.kind is Kind.URL:
        return Hashes(pin.name, without_credentials(pin.text, {}), tuple(sha256))
    return Hashes(pin.name, str(Version(pin.specifier.lstrip("="))), tuple(sha256))


def united(every: Iterable[Hashes], scopes: Iterable[Scope]) -> tuple[Hashes, ...]:
    """Join the hashes of each release, which a file may list once for each platform or Python."""
    accepted: dict[tuple[str, str], set[str]] = {}
    if any(scope.names_pytorchs for scope in scopes):
        # That index has files of its own for triton, which a stack takes from the user's index.
        every = [each for each in every if each.name != "triton"]
    for each in every:
        accepted.setdefault((each.name, each.release), set()).update(each.sha256)
    return tuple(Hashes(*key, tuple(sorted(sha256))) for key, sha256 in accepted.items())
