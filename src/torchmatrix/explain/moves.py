"""The line that installs other versions. A log can put only names and versions into it."""

import re
from collections.abc import Iterable, Sequence

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from torchmatrix.evidence.install_lines import QUOTABLE, pip_install
from torchmatrix.explain.scene import Scene
from torchmatrix.families import TORCH_FAMILY
from torchmatrix.project.code.distributions import ON_PYPI
from torchmatrix.releases import builds
from torchmatrix.releases.index_settings import PYTORCH_INDEX
from torchmatrix.releases.names.packages import PACKAGES
from torchmatrix.versions import cuda_tag, minor, release, within

NAME = r"[A-Za-z](?:[\w.-]{0,60}\w)?"
_CLAUSE = r"(?:[<>]=?|[=!~]=) ?v?\d(?:[\w.+*]{0,40}[\w*])?"
SPECIFIER = rf"{_CLAUSE}(?:, ?{_CLAUSE}){{0,8}}"

DOCTOR = "torchmatrix doctor"


def requirement(name: str, specifier: str = "") -> tuple[str, str] | None:
    """A canonical name and its range, lower bound first. None if they are no requirement."""
    try:
        parsed = Requirement(f"{name}{specifier}")
    except InvalidRequirement:
        return None
    if parsed.url or parsed.marker or not QUOTABLE.fullmatch(f"{parsed.name}{parsed.specifier}"):
        return None
    clauses = sorted(map(str, parsed.specifier), key=lambda each: (each[0] != ">", each))
    return canonicalize_name(parsed.name), ",".join(clauses)


def pip(scene: Scene, *words: str) -> str:
    """A `pip install` of these options and requirements, or uv's if the log uses that."""
    return pip_install(*words, uses_uv=scene.uses_uv)


def is_on_pypi(name: str) -> bool:
    """Whether installing this name is known to give the package that a log means by it.

    A folder's name does not show that, and nor does `pip list`, which also has what came from Git.
    """
    return name in ON_PYPI or name in PACKAGES or bool(builds.releases_of(name))


def upgrade(scene: Scene, *names: str) -> str:
    """Install the newest releases. torch's partners go with it."""
    if unknown := [name for name in names if not is_on_pypi(name)]:
        known = [name for name in names if name not in unknown]
        them = "them" if unknown[1:] else "it"
        also = f", and run `{upgrade(scene, *known)}`" if known else ""
        return f"Upgrade {' and '.join(unknown)} from where you installed {them}{also}."
    partners = TORCH_FAMILY if set(names) & set(TORCH_FAMILY) else ()
    others = [name for name in names if name not in partners]
    newest = next(each for each in reversed(torches()) if builds.cudas_of(each))
    # PyTorch's index has few other packages.
    is_on_its_index = partners and not others and (scene.is_windows or scene.other_build)
    index = _index(_build_to_keep(scene, newest)) if is_on_its_index else ()
    return pip(scene, "--upgrade", *others, *partners, *index)


def reinstall(scene: Scene, name: str) -> str:
    """Install the same release again, and nothing else."""
    version = scene.versions.get(name) if name not in scene.unsure else None
    if name in TORCH_FAMILY:
        return reinstall_torch(scene)
    if not is_on_pypi(name):
        return f"Install {name} again, from where you installed it."
    if not version:
        return pip(scene, "--force-reinstall", "--no-cache-dir", name)
    return pip(scene, "--force-reinstall", "--no-deps", f"{name}=={version}")


def reinstall_torch(scene: Scene, cuda: str | None = None) -> str:
    """Install torch and its partners again from one index, at the log's version if it has one."""
    torch = released_torch(scene)
    if torch and (not cuda or cuda in cudas_of(torch)):
        return torch_line(scene, torch, cuda, is_forced=True)
    if cuda and (newest := nearest_torch(scene, [t for t in torches() if cuda in cudas_of(t)])):
        return torch_line(scene, newest, cuda, is_forced=True)
    if scene.is_windows and (
        newest := nearest_torch(scene, list(filter(builds.cudas_of, torches())))
    ):
        return torch_line(scene, newest, is_forced=True)
    return pip(scene, "--force-reinstall", *TORCH_FAMILY, *_index(scene.other_build))


def move(scene: Scene, name: str, specifier: str, *, may_be_met: bool = False) -> str | None:
    """The smallest move into a range. None if no release in it installs on the log's Python.

    pip does nothing about a range that is met. If it `may_be_met`, the line takes its newest.
    """
    if name == "python":
        return use_python(specifier)
    known = _versions_of(name)
    allowed = installable(scene, name, within(specifier, known))
    if within(specifier, known) and not allowed:
        return None
    if name in TORCH_FAMILY and not allowed:  # Its partners are not known.
        return None
    if name not in TORCH_FAMILY:
        is_outside = name in scene.versions and not within(specifier, [scene.versions[name]])
        options = ["--upgrade"] if may_be_met and not is_outside else []
        return pip(scene, *options, f"{name}{_within_its_major(specifier, allowed)}")
    # A range that is open above is entered from below.
    is_upward = known[-1] in within(specifier, known) and specifier.startswith(">")
    chosen = _nearest(scene, name, allowed, is_upward=is_upward)
    torch = chosen if name == "torch" else next(reversed(torches_for(name, chosen)), None)
    return (
        torch_line(scene, torch, keep={name: chosen}) if torch else pip(scene, f"{name}=={chosen}")
    )


def use_python(specifier: str) -> str:
    """Advice to change Python, which no line of pip's does."""
    return f"Make a new environment with Python {specifier}, and install into that."


def torch_line(
    scene: Scene,
    torch: str,
    cuda: str | None = None,
    *,
    keep: dict[str, str] | None = None,
    is_forced: bool = False,
) -> str:
    """Install one torch with its partners. Without `cuda`, the build stays as near as it can."""
    pins = {name: fitting(scene, name, torch) for name in TORCH_FAMILY[1:]}
    pins = {"torch": torch, **pins, **(keep or {})}
    words = [f"{name}=={version}" for name, version in pins.items() if version]
    if not cuda and scene.other_build.startswith("rocm") and torch != released_torch(scene):
        # Each release is built for other versions of ROCm, and those are not indexed.
        return f"Install {' '.join(words)} from PyTorch's ROCm index for that release."
    # To pip, another build of the installed version is installed already.
    options = ["--force-reinstall"] if is_forced else []
    index = _index(cuda or _build_to_keep(scene, torch))
    line = pip(scene, *options, *words, *index, *_numpy_for(scene, torch, is_forced=is_forced))
    found = (builds.release(name, version) for name, version in pins.items() if version)
    each = [known.pythons for known in found if known]
    shared = [python for python in each[0] if all(python in it for it in each)] if each else []
    if shared and minor(scene.versions.get("python", shared[-1])) not in shared:
        return f"Make a new environment with Python {shared[-1]}, and run `{line}` there."
    return line


def partner_line(scene: Scene, *names: str) -> str | None:
    """Install the releases of these packages that go with the log's torch, and leave that be."""
    torch = released_torch(scene)
    pins = {name: torch and fitting(scene, name, torch) for name in names}
    if not (torch and all(pins.values())):
        return None
    words = [f"{name}=={version}" for name, version in pins.items()]
    on_its_index = set(names) <= {*TORCH_FAMILY, "xformers"}
    index = _index(_build_to_keep(scene, torch)) if on_its_index else ()
    is_same = any(scene.versions.get(name) == version for name, version in pins.items())
    options = ["--force-reinstall", "--no-deps"] if is_same else []
    return pip(scene, *options, *words, *(() if is_same else [f"torch=={torch}"]), *index)


def fitting(scene: Scene, name: str, torch: str) -> str | None:
    """The newest release of a package that goes with a torch."""
    fit = builds.fitting(name, {"torch": torch})
    return next(reversed(installable(scene, name, fit) or fit), None)


def torches_for(name: str, version: str) -> list[str]:
    """The releases of torch that one release of a package goes with."""
    specifier = _requirement_of(name, version, "torch")
    return within(specifier, torches()) if specifier else []


def torches() -> list[str]:
    """Every release of torch in the index, oldest first."""
    return _versions_of("torch")


def cudas_of(torch: str) -> list[str]:
    """The CUDA builds of a release, oldest first."""
    return [each.cuda for each in builds.torch_builds(torch)]


def released_torch(scene: Scene) -> str | None:
    """The log's torch as an index names it. None if it is not known, or is a nightly."""
    given = scene.versions.get("torch") if "torch" not in scene.unsure else None
    same = [each for each in torches() if given and f"{each}.".startswith(f"{given}.")]
    return same[-1] if same else None


def nearest_torch(scene: Scene, among: Sequence[str], *, is_upward: bool = False) -> str | None:
    """Of these releases, the one nearest to the log's that installs on its Python."""
    allowed = installable(scene, "torch", among) or among
    return _nearest(scene, "torch", allowed, is_upward=is_upward) if allowed else None


def installable(scene: Scene, name: str, versions: Iterable[str]) -> list[str]:
    """Those of a package's releases that install on the log's Python, as far as is known."""
    python = scene.versions.get("python")

    def installs(version: str) -> bool:
        found = builds.release(name, version)
        if not (python and found):
            return True
        return minor(python) in found.pythons

    return list(filter(installs, versions))


def with_a_torchvision(scene: Scene, among: Sequence[str]) -> Sequence[str]:
    """These torches, less any that has wheels for the log's Python before its torchvision does."""
    if "python" not in scene.versions:
        return among
    vision = installable(scene, "torchvision", _versions_of("torchvision"))
    partnered = {torch for each in vision for torch in torches_for("torchvision", each)}
    return [each for each in among if each in partnered] or among


def _versions_of(name: str) -> list[str]:
    return [each.version for each in builds.releases_of(name)]


def _requirement_of(name: str, version: str, needed: str) -> str:
    found = builds.release(name, version)
    return found.requires.get(needed, "") if found else ""


def _numpy_for(scene: Scene, torch: str, *, is_forced: bool) -> list[str]:
    """A torch built for numpy 1 does not say so, and pip would give it numpy 2."""
    first_for_numpy_2 = (2, 4, 1) if scene.is_windows else (2, 3)
    keeps_numpy_1 = scene.versions.get("numpy", "").startswith("1.") and not is_forced
    has_numpy_2 = release("python", scene.versions.get("python", "3.9")) >= (3, 9)
    is_needed = release("torch", torch) < first_for_numpy_2 and has_numpy_2 and not keeps_numpy_1
    return ["numpy<2"] if is_needed else []


def _nearest(scene: Scene, name: str, allowed: Sequence[str], *, is_upward: bool) -> str:
    """The last patch of the nearest minor release, unless the log's release will do."""
    given = scene.versions.get(name)
    if given in allowed:
        return str(given)
    if name == "torch":
        allowed = with_a_torchvision(scene, allowed)
    if given:
        below = [each for each in allowed if release(name, each) < release(name, given)]
        near = below[-1] if below else allowed[0]
    else:
        near = allowed[0] if is_upward else allowed[-1]
    return [each for each in allowed if minor(each) == minor(near)][-1]


def _within_its_major(specifier: str, allowed: Sequence[str]) -> str:
    """pip takes the newest release in a range, and a new major release breaks other things."""
    majors = [release("", each)[0] for each in allowed]
    if re.fullmatch(r">=?[\w.]+", specifier) and majors and majors[-1] > majors[0]:
        return f"{specifier},<{majors[0] + 1}"
    return specifier


def _build_to_keep(scene: Scene, torch: str) -> str | None:
    """The build to ask PyTorch's index for. None where PyPI's is the one."""
    wanted, cudas = scene.versions.get("cuda"), cudas_of(torch)
    if other := scene.other_build or ("cpu" if wanted == "cpu" else ""):
        return None if scene.is_macos else other
    on_pypi = next((each.cuda for each in builds.torch_builds(torch) if each.is_on_pypi), None)
    alike = [each for each in cudas if wanted and each.split(".")[0] == wanted.split(".")[0]]
    near = on_pypi if on_pypi in alike or not alike else alike[-1]
    cuda = minor(wanted) if wanted and minor(wanted) in cudas else near
    # PyPI's wheels for Windows have no CUDA.
    return cuda if scene.is_windows or cuda != on_pypi else None


def _index(build: str | None) -> Sequence[str]:
    tag = cuda_tag(minor(build)) if build and build[0].isdigit() else build
    return ("--index-url", f"{PYTORCH_INDEX}/{tag}") if tag else ()
