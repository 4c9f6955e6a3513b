"""What to install for a GPU, a driver, a Python and some packages. It needs no network.

The page has the same rule in JavaScript.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache

from packaging.specifiers import SpecifierSet

from torchmatrix.evidence.compatibility import Compatibility, Judge, bundled_judge
from torchmatrix.evidence.install_lines import SOURCES, index_options, pip_install
from torchmatrix.evidence.stack_health import NEIGHBOURS
from torchmatrix.families import CORE, TORCH_FAMILY
from torchmatrix.releases import builds
from torchmatrix.releases.builds import BuildIndex, Release, TorchBuild
from torchmatrix.releases.builds.gpus import first_driver
from torchmatrix.releases.builds.model import EXTENSIONS
from torchmatrix.releases.builds.reported import kernels_of
from torchmatrix.versions import cuda_tag, minor, release
from torchmatrix_probe.records import ranges
from torchmatrix_probe.runner.contents import Support, has_kernels, support_for

# Of the Pythons that fit, the one nearest to this is named.
USUAL_PYTHON = 12
# Each of these waits for the packages that may require it. vllm, which pins most, goes first.
CHOSEN_LAST = (
    *("xformers", "flash-attn", "detectron2", "bitsandbytes", "torchcodec", "torchaudio"),
    *("accelerate", "transformers", "torchvision", "triton", *NEIGHBOURS),
)
# What a setup.py imports, for the packages that are built against the torch that is installed.
BUILD_TOOLS = ("setuptools<82", "wheel", "ninja", "packaging", "psutil")
# PyTorch builds torch and its partners together, within this many days.
_DAYS_APART = 14


@dataclass(frozen=True)
class Demands:
    """What a stack has to suit. What is left out rules nothing out."""

    # By name, each GPU's compute capability.
    gpus: Mapping[str, str] = field(default_factory=dict)
    driver: str | None = None
    python: str | None = None
    # By canonical name, a pip range, which may be empty.
    packages: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Choice:
    """A stack that meets the demands."""

    build: TorchBuild
    # The packages to pin besides torch.
    releases: Mapping[str, Release]
    # Those that it installs on, and the one of them to name.
    pythons: Sequence[str]
    python: str
    compatibility: Compatibility
    # The requirements for packages of which nothing is known, as they were demanded.
    unindexed: Mapping[str, str]

    @property
    def versions(self) -> dict[str, str]:
        """The release of torch, and of each package that is pinned."""
        return {"torch": self.build.version} | {n: it.version for n, it in self.releases.items()}

    @property
    def compiled(self) -> list[Release]:
        """The releases that have no wheel on PyPI, and that need torch to be there first."""
        return [it for it in self.releases.values() if it.name in EXTENSIONS and not it.wheels]

    def install(self, *, uses_uv: bool = False, extras: Mapping[str, str] | None = None) -> str:
        """The command. `extras` has what to put after a package's name, such as `[torch]`."""
        extras, compiled = extras or {}, [each.name for each in self.compiled]
        pins = {
            name: f"=={version}"
            for name, version in _with_builds(self.build, self.releases).items()
        }
        pins = {
            name: pins[name]
            for name in sorted(pins, key=lambda name: (name not in TORCH_FAMILY, name))
        }
        words = {n: f"{n}{extras.get(n, '')}{pin}" for n, pin in {**pins, **self.unindexed}.items()}
        first = [word for name, word in words.items() if name not in compiled]
        first += [*self.compatibility.extra_pins, *(BUILD_TOOLS if compiled else ())]
        first += [] if self.build.is_on_pypi else index_options(self.build.cuda, uses_uv=uses_uv)
        then = ["--no-build-isolation", *(SOURCES.get(name, words[name]) for name in compiled)]
        steps = [first, then] if compiled else [first]
        return " && ".join(pip_install(*step, uses_uv=uses_uv) for step in steps)


class Chooser:
    """Finds the newest packages that meet some demands, and then the newest torch."""

    def __init__(self, index: BuildIndex = builds.bundled, judge: Judge | None = None) -> None:
        self.index, self.judge = index, judge or bundled_judge()
        self.releases_of = cache(self._releases_of)
        self._suits = cache(self._suits_the_build)
        self._builds_of = cache(index.torch_builds)

    def stacks(
        self, demands: Demands, is_allowed: Callable[[TorchBuild], bool] = lambda build: True
    ) -> list[Choice]:
        """The best stack and, if its torch is not PyPI's, the best whose torch is."""
        best = self.best(demands, is_allowed)
        if not best or best.build.is_on_pypi:
            return [best] if best else []
        plain = self.best(demands, lambda build: build.is_on_pypi and is_allowed(build))
        return [best, plain] if plain else [best]

    def best(
        self, demands: Demands, is_allowed: Callable[[TorchBuild], bool] = lambda build: True
    ) -> Choice | None:
        """The best stack. One that is in doubt, or works only partly, is the last resort."""
        allowed = list(filter(is_allowed, self.builds_for(demands)))
        wanted = {"torchvision": "", **demands.packages}
        wanted.pop("torch", None)
        searches = (self._search(demands, wanted, {}, allowed, it) for it in (True, False))
        return next((choice for search in searches for choice in search), None)

    def builds_for(self, demands: Demands) -> list[TorchBuild]:
        """The builds of torch that suit the GPUs, the driver and its own range, the best first."""
        gpus, driver = demands.gpus.values(), demands.driver
        if not all(is_enough(driver, first_driver(gpu)) for gpu in gpus):
            return []
        return [
            build
            for torch in self.releases_of("torch", demands.packages.get("torch", ""))
            for build in sorted(self._builds_of(torch.version), key=_preference)
            if all(runs_on(build, gpu) for gpu in gpus) and is_enough(driver, build.least_driver)
        ]

    def _search(
        self,
        demands: Demands,
        wanted: Mapping[str, str],
        chosen: Mapping[str, Release],
        allowed: Sequence[TorchBuild],
        is_strict: bool,
    ) -> Iterator[Choice]:
        """Choose one package after another, keeping the builds of torch that suit them all."""
        names = sorted((n for n in wanted if n not in chosen and self.is_known(n)), key=_turn)

        def options(name: str) -> Iterator[tuple[Release, list[TorchBuild]]]:
            for each in _in_order(self.releases_of(name, wanted[name]), chosen, self.index):
                is_allowed = all(_go_together(each, other) for other in chosen.values())
                if is_allowed and _has_kernels(each, demands, is_strict):
                    left = [b for b in allowed if self._suits(name, each.version, b, is_strict)]
                    yield from [(each, left)] if left else []

        if not (allowed and all(next(options(name), None) for name in names)):
            return
        stacks = (
            self._judged(demands, chosen, it, is_strict, is_whole=not names) for it in allowed
        )
        # One more package mends nothing, so a search goes on only if some build is still good.
        if not (first := next(filter(None, stacks), None)):
            return
        if not names:
            yield first
            return
        allowed = allowed[allowed.index(first.build) :]
        for each, left in options(names[0]):
            brought = {name: "" for name in each.requires if self._is_worth_a_pin(name)}
            more = {**chosen, each.name: each}
            yield from self._search(demands, {**brought, **wanted}, more, left, is_strict)

    def _judged(
        self,
        demands: Demands,
        chosen: Mapping[str, Release],
        build: TorchBuild,
        is_strict: bool,
        *,
        is_whole: bool,
    ) -> Choice | None:
        versions = {"torch": build.version} | {name: it.version for name, it in chosen.items()}
        pythons = self.index.pythons_for(versions)
        if not pythons or (demands.python and minor(demands.python) not in pythons):
            return None
        found = self.judge.compatibility(_with_builds(build, chosen), reads_names=is_whole)
        if found.status in ("broken", "uninstallable") or (is_strict and found.status == "partly"):
            return None
        usual = min(pythons, key=lambda python: abs(release("python", python)[1] - USUAL_PYTHON))
        unindexed = {n: span for n, span in demands.packages.items() if not self.is_known(n)}
        return Choice(build, chosen, pythons, demands.python or usual, found, unindexed)

    def is_known(self, name: str) -> bool:
        """Whether the index of builds or the grid has some release of a package."""
        return bool(self.releases_of(name, ""))

    def _is_worth_a_pin(self, name: str) -> bool:
        """Whether pip may take a release that does not fit, when another package requires it."""
        is_judged = name in (*EXTENSIONS, *CORE) or self.judge.measured(name)
        return bool(is_judged and name not in ("torch", "triton") and builds.releases_of(name))

    def _releases_of(self, name: str, specifier: str) -> list[Release]:
        """Newest first. Of a package that is only in the grid, nothing but the version is known."""
        every = self.index.releases_of(name) or [
            Release(name, version) for version in self.judge.measured(name)
        ]
        allowed = [each for each in reversed(every) if _allows(specifier, each.version)]
        if allowed and "torch" in allowed[0].requires and not builds.releases_of(name):
            # An earlier release that left torch to an extra would seem to fit any.
            return [each for each in allowed if "torch" in each.requires]
        return allowed

    def _suits_the_build(self, name: str, version: str, build: TorchBuild, is_strict: bool) -> bool:
        if not (own := self.index.release(name, version)):
            return True
        versions = _with_builds(build, {name: own})
        if self.index.conflicts(versions):
            return False
        if name in self.index.unknown(versions):  # It may still compile against this torch.
            return bool(own.prebuilt_for and not is_strict) and self._has_its_cuda(own, build)
        is_doubtful = is_strict and self._is_doubtful(own, build)
        return not is_doubtful and self._has_its_cuda(own, build)

    def _is_doubtful(self, own: Release, build: TorchBuild) -> bool:
        """Whether its makers disown this torch, or had moved on to another release by its time."""
        torch = self.index.release("torch", build.version)
        if own.evidence == "inferred" and own.requires.get("torch") == "":
            return True  # It is compiled against a torch that could not be told.
        is_outdated = own.name in EXTENSIONS and own != self.releases_of(own.name, "")[0]
        if torch and is_outdated and own.wheels and own.name not in TORCH_FAMILY:
            return _days_after(own, torch) > _DAYS_APART and "==" not in own.requires.get(
                "torch", ""
            )
        return not _allows(own.optional.get("torch", ""), build.version)

    def _has_its_cuda(self, own: Release, build: TorchBuild) -> bool:
        """Whether there is a wheel of a release that loads beside this build's CUDA."""
        if _follows_the_build(own, build):
            torches = self.releases_of("torch", "")
            then = [it.version for it in torches if abs(_days_after(own, it)) <= _DAYS_APART]
            return any(it.cuda == build.cuda for torch in then for it in self._builds_of(torch))
        kernels, on_pypi = kernels_of(own), self.index.release("torch", build.version)
        cuda = own.cuda or (kernels.cuda if kernels else None)
        # One that is not indexed and pins its torch is taken to bring compiled code.
        is_tied = "==" in own.requires.get("torch", "") and not builds.releases_of(own.name)
        if not cuda and on_pypi and (is_tied or (own.wheels and kernels and kernels.architectures)):
            cuda = on_pypi.cuda  # Its wheel does not say, and is made for PyPI's torch.
        return not cuda or cuda == "cpu" or cuda.split(".")[0] == build.cuda.split(".")[0]


def runs_on(build: TorchBuild, capability: str) -> bool:
    """Whether a build of torch is known to have machine code for such a GPU."""
    support = support_for(capability, build.architectures, build.cuda)
    return bool(build.architectures) and support is Support.MACHINE_CODE


def is_enough(driver: str | None, least: str | None) -> bool:
    """Whether a driver is new enough. One such as `525` stands for the newest of its branch."""
    given = [int(part) for part in driver.split(".")] if driver else []
    return tuple(given) >= ranges.numbers(least or "")[: len(given)]


def with_package(demands: Demands, name: str, specifier: str) -> Demands:
    """The demands, with this range of a package."""
    return replace(demands, packages={**demands.packages, name: specifier})


def _days_after(first: Release, second: Release) -> int:
    """0 when either has no date."""
    dates = [date.fromisoformat(each.date) for each in (first, second) if each.date]
    return (dates[1] - dates[0]).days if dates[1:] else 0


def _preference(build: TorchBuild) -> tuple[bool, float]:
    """PyPI's build, which was read and needs no other index, and then the newest CUDA."""
    return not build.is_on_pypi, -float(build.cuda)


def _turn(name: str) -> tuple[int, bool, str]:
    return CHOSEN_LAST.index(name) if name in CHOSEN_LAST else -1, name != "vllm", name


def _in_order(
    newest_first: Sequence[Release], chosen: Mapping[str, Release], index: BuildIndex
) -> Sequence[Release]:
    """Beside an old release that requires the package, those of its own time come first.

    Such a release seldom names an upper bound, and was never tried with what came later.
    """
    name = newest_first[0].name if newest_first else ""
    askers = [it for it in chosen.values() if name in it.requires and name not in EXTENSIONS]
    dates = [it.date for it in askers if it.date and it != index.releases_of(it.name)[-1]]
    then = min(dates, default=date.max.isoformat())
    later = [each for each in newest_first if each.date > then]
    return [*(each for each in newest_first if each.date <= then), *reversed(later)]


def _go_together(one: Release, other: Release) -> bool:
    pairs = ((one, other), (other, one))
    return all(_allows(asker.requires.get(it.name, ""), it.version) for asker, it in pairs)


@cache
def _allows(specifier: str, version: str) -> bool:
    """As pip sees it, to which 0.0.31.post1 is not 0.0.31."""
    return SpecifierSet(specifier).contains(version, prereleases=True)


def _has_kernels(own: Release, demands: Demands, is_strict: bool) -> bool:
    if not (kernels := kernels_of(own)):
        return True
    architectures = kernels.architectures.split()
    has_them = all(has_kernels(architectures, gpu) for gpu in demands.gpus.values())
    return has_them if architectures else not is_strict


def _follows_the_build(own: Release, build: TorchBuild) -> bool:
    """Whether it comes from PyTorch's index too. Old torchaudio has one wheel for every CUDA."""
    is_partner = own.name == "torchvision" or (own.name in TORCH_FAMILY and bool(own.cuda))
    return is_partner and not build.is_on_pypi


def _with_builds(build: TorchBuild, releases: Mapping[str, Release]) -> dict[str, str]:
    """The versions as pip has to be given them, with a suffix for those from PyTorch's index."""
    suffix = "" if build.is_on_pypi else f"+{cuda_tag(build.cuda)}"
    return {"torch": build.version + suffix} | {
        name: own.version + (suffix if _follows_the_build(own, build) else "")
        for name, own in releases.items()
    }
