"""Build against a stack's torch with a compiler that matches it, or say why none does."""

import glob
import os
import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from packaging.version import Version

from torchmatrix.errors import HostLacks, TorchmatrixError
from torchmatrix.files import digest
from torchmatrix.install.cache.entries import remove_tree
from torchmatrix.install.toolbox import Toolbox
from torchmatrix.install.tools.uv import is_our_fault
from torchmatrix_probe.runner.contents import Contents
from torchmatrix_probe.runner.nvidia import nvcc_version
from torchmatrix_probe.runner.processes import Ended

# What a build prints when the host's tools are at fault, and whether it is about CUDA.
_MISMATCHES = (
    (r"detected CUDA version \(([\d.]+)\) mismatches", "nvcc is CUDA {0}", True),
    (
        r"CUDA_HOME environment variable is not set|nvcc'?: (?:No such file|not found)",
        "there is no nvcc",
        True,
    ),
    (r"Unsupported gpu architecture '(\w+)'", "nvcc cannot compile for {0}", True),
    (
        r"fatal error: (cu(?:da|blas|sparse|solver)\w*\.h): No such",
        "the CUDA toolkit lacks {0}",
        True,
    ),
    (r"cannot find -l(cu(?:da|blas|sparse|solver)\w*)", "the CUDA toolkit lacks lib{0}", True),
    (r"unsupported GNU version! ([^!\n]+)", "nvcc says that {0}", True),
    (
        r"version of \S+ \(([\d.]+)\) is (?:greater|less) than the \w+ required",
        "nvcc does not take g++ {0}",
        True,
    ),
    (r"too old version of (GCC|Clang)", "{0} is too old for torch's headers", False),
    (r"unrecognized command.line option .(-std=[\w+]+)", "the compiler does not know {0}", False),
    (
        r"(?:c\+\+|g\+\+|gcc|\bcc)'?(?: failed)?: (?:No such file|not found|command not found)"
        r"|No such file or directory: '\S*(?:c\+\+|g\+\+|gcc)'|'which', '\S*\+\+'\]' returned",
        "there is no C++ compiler",
        False,
    ),
)
_TOOLCHAIN_GROWTH = 5


def build_with_matching_tools(
    build: Callable[[Mapping[str, str]], Ended], contents: Contents, tools: Toolbox
) -> Ended:
    """Try the host's tools, then conda-forge's. A failure that comes back is the code's own."""
    given = _host_variables(contents)
    ended = build(given)
    if not ended.succeeded and "Python.h: No such file" in ended.output:
        raise HostLacks(f"Python {contents.python} here has no headers; install its -dev package")
    mismatch = None if ended.succeeded else explain(ended.output, contents)
    if not mismatch:
        return ended
    reason, needs_cuda = mismatch
    tools.tell(f"{reason}; trying a compiler from conda-forge")
    try:
        with _toolchain(contents, needs_cuda, tools) as fetched:
            ended = build({**given, **fetched})
    except TorchmatrixError as error:
        wanted = f"the CUDA {contents.cuda} toolkit and set CUDA_HOME" if needs_cuda else "g++"
        detail = f"{error.message}\n\n{ended.output}"
        raise HostLacks(f"{reason}, and conda-forge gave none; install {wanted}", detail) from None
    if not ended.succeeded and (again := explain(ended.output, contents)):
        raise HostLacks(again[0], ended.output)
    return ended


def explain(output: str, contents: Contents) -> tuple[str, bool] | None:
    """Why the host's tools could not build, and whether CUDA is the cause. None if they could."""
    for pattern, reason, needs_cuda in _MISMATCHES:
        if found := re.search(pattern, output):
            torch = f"torch {contents.packages.get('torch', '(absent)')} (cuda {contents.cuda})"
            return f"cannot build for {torch}: {reason.format(*found.groups())}", needs_cuda
    return None


def is_the_hosts_fault(ended: Ended) -> bool:
    """Whether a build failed for want of memory, disk or network."""
    cut_off = re.search(r"Failed to establish a new connection|Read timed out", ended.output)
    return (
        ended.status is None or ended.out_of_memory or is_our_fault(ended.output) or bool(cut_off)
    )


def first_error(output: str) -> str:
    """The line that best says why a command failed: a compiler's first, else the last."""
    lines = [line.strip() for line in output.splitlines() if line.strip()] or ["no output"]
    for pattern in (r"\.\w+[:(]\d+.*\berror\b", r"^\w*Error: ", r"^ERROR: ", r"^error: "):
        if found := [line for line in lines if re.search(pattern, line)]:
            return found[0][:400]
    return lines[-1][:400]


def _host_variables(contents: Contents) -> dict[str, str]:
    if contents.cuda in (None, "cpu") or not contents.torch:
        return {}
    given = {}
    if home := _host_toolkit(contents.cuda or ""):
        given["CUDA_HOME"] = home
    built_for = re.findall(r"sm_(\d+)(\d)\b", " ".join(contents.torch["architectures"]))
    if built_for and not contents.torch["gpus"]:  # With no GPU to ask, torch needs to be told.
        given["TORCH_CUDA_ARCH_LIST"] = ".".join(built_for[len(built_for) // 2])
    return given


def _host_toolkit(cuda: str) -> str | None:
    """torch takes a toolkit of its own major version, and prefers its own minor."""
    nvcc = shutil.which("nvcc")
    homes = [os.environ.get("CUDA_HOME"), nvcc and str(Path(nvcc).resolve().parent.parent)]
    versions = {
        home: _toolkit_version(home) for home in [*homes, *glob.glob("/usr/local/cuda*")] if home
    }
    fitting = [
        home for home, found in versions.items() if found.split(".")[0] == cuda.split(".")[0]
    ]
    return min(fitting, key=lambda home: versions[home] != cuda, default=None)


def _toolkit_version(home: str) -> str:
    if not Path(home, "include", "cuda_runtime.h").exists():
        return ""  # The nvcc on PATH may be a wrapper, far from its toolkit.
    return nvcc_version(Path(home, "bin", "nvcc"), os.environ) or ""


@contextmanager
def _toolchain(contents: Contents, needs_cuda: bool, tools: Toolbox) -> Iterator[dict[str, str]]:
    # An old g++, so that nvcc takes it and what it builds loads with the host's libstdc++.
    is_recent = Version(contents.packages.get("torch", "2")).release >= (2, 1)
    specs = [f"gxx_linux-64 {12 if is_recent else 10}.*"]
    if needs_cuda:
        specs += ["cuda-nvcc", "cuda-libraries-dev", f"cuda-version {contents.cuda}.*"]
    entry = tools.cache.entry("tools", f"compilers-{digest(specs)[:8]}")

    def install(folder: Path) -> None:
        records = tools.conda.solve(specs)
        tools.make_room(_TOOLCHAIN_GROWTH * sum(record.size or 0 for record in records))
        tools.conda.install(records, folder / "prefix", folder / "downloads")
        remove_tree(folder / "downloads")

    with entry.held():
        prefix = entry.fill(install) / "prefix"
        compiler = str(prefix / "bin" / "x86_64-conda-linux-gnu-")
        given = {"CC": compiler + "gcc", "CXX": compiler + "g++"}
        given |= {"LDSHARED": compiler + "gcc -shared", "LDCXXSHARED": compiler + "g++ -shared"}
        if needs_cuda:
            target = prefix / "targets" / "x86_64-linux"
            given |= {"CUDA_HOME": str(prefix), "NVCC_PREPEND_FLAGS": f"-ccbin={compiler}g++"}
            given |= {"CPATH": str(target / "include"), "LIBRARY_PATH": str(target / "lib")}
        yield given
