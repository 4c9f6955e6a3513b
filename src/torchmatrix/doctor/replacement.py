"""The command that gives an environment an extension that fits its torch."""

import shlex

from torchmatrix.doctor.installs import Distribution, Installs
from torchmatrix.evidence.install_lines import SOURCES
from torchmatrix.families import TORCH_FAMILY
from torchmatrix.releases import builds
from torchmatrix.releases.builds.model import EXTENSIONS
from torchmatrix.versions import is_same, minor

_PIP = "python -m pip install"
# pip's cache would give back the wheel that was built for the previous torch.
_COMPILE = f"{_PIP} --force-reinstall --no-deps --no-build-isolation --no-cache-dir"
_ON_PYTORCHS_INDEX = (*TORCH_FAMILY, "torchcodec")
_ONLY_FOR_GPUS = ("xformers", "flash-attn")


def fix_for_extension(name: str, installs: Installs) -> str:
    """How to replace a package that does not fit torch. torch is kept where that can be done."""
    own, torch = installs.active(name), installs.active("torch")
    # conda's packages name the folder that they were built in.
    is_built_here = own and own.source and not installs.is_from_conda(own)
    if own and torch and name in EXTENSIONS and not is_built_here:
        if installs.is_from_conda(torch) and name in (*_ON_PYTORCHS_INDEX, "detectron2"):
            removal = (
                "" if installs.is_from_conda(own) else f"python -m pip uninstall -y {name} && "
            )
            package = installs.conda_package("torch")
            version = package.version if package else torch.version
            return f"{removal}conda install --force-reinstall pytorch={version} {name}"
        if not installs.is_from_conda(torch) and (command := _from_an_index(own, torch, installs)):
            return command
    return _from_source(name, own, own.source if own and is_built_here else "")


def _from_an_index(own: Distribution, torch: Distribution, installs: Installs) -> str | None:
    version = torch.version.partition("+")[0]
    if "+" in torch.version and not torch.index_option:
        return None  # A vendor's build, for which no index has extensions.
    if "+cpu" in torch.version and own.name in _ONLY_FOR_GPUS:
        command = f"{_PIP} --force-reinstall torch=={version}"
        return f"Uninstall {own.name}, or replace this CPU build of torch: {command}"
    index = torch.index_option if own.name in (*_ON_PYTORCHS_INDEX, "xformers") else ""
    pins = f"torch=={version} {own.name}"
    python = {"python": installs.python}
    if not builds.release("torch", version):
        # A release that is newer than the index. Its own torchvision names it, so pip can tell.
        is_released = version.replace(".", "").isdigit()
        return (
            f"{_PIP} --upgrade {pins}{index}" if is_released and own.name in TORCH_FAMILY else None
        )
    fitting = builds.fitting(own.name, {"torch": torch.version, **python})
    same = [it for it in fitting if it == own.version.partition("+")[0]]
    if chosen := next(iter(same or fitting[::-1]), None):
        release = builds.release(own.name, chosen)
        if release and not release.wheels:  # Its setup.py fetches the wheel for the torch it sees.
            return None if own.name == "detectron2" else f"{_COMPILE} {own.name}=={chosen}"
        if not same:
            return f"{_PIP} {pins}=={chosen}{index}"
        if index or "+" in own.version or installs.is_from_conda(own):
            return f"{_PIP} --force-reinstall --no-deps {own.name}=={chosen}{index}"
        return None
    published = builds.release(own.name, own.version)
    torches = builds.fitting("torch", {own.name: own.version, **python})
    if not (published and published.wheels and torches) or is_same("torch", torches[-1], version):
        return None
    partners = "".join(f" {it}" for it in TORCH_FAMILY[1:] if it in installs.copies)
    return (
        f"No release of {own.name} is known to fit torch {version} on Python "
        f"{minor(installs.python)}, so move torch: {_PIP} torch=={torches[-1]}{partners}"
    )


def _from_source(name: str, own: Distribution | None, source: str) -> str:
    if own and source and (folder := own.source_folder):
        flag, quoted = " -e" if own.is_editable else "", shlex.quote(str(folder))
        return f"Delete build/ and the *.so files in {folder}, then run: {_COMPILE}{flag} {quoted}"
    if source and not source.startswith("file:"):
        return f"{_COMPILE} {shlex.quote(source)}"
    if name == "detectron2":
        return f"{_COMPILE} {SOURCES[name]}"
    published = own and builds.release(name, own.version)
    if published and not published.wheels:
        return f"{_COMPILE} {name}=={published.version}"
    # Its name on PyPI may well be a stranger's.
    return (
        f"Install its build for this torch, or run this in the folder of its source: {_COMPILE} ."
    )
