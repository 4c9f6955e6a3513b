"""Build a package from git or a folder against a stack's own torch, and keep the wheel."""

import zipfile
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from msgspec import json
from packaging.metadata import parse_email
from packaging.requirements import Requirement
from packaging.utils import parse_wheel_filename

from torchmatrix.errors import Unfinished, Uninstallable
from torchmatrix.files import digest
from torchmatrix.install.environments import compilers, git, trees
from torchmatrix.install.environments.build_tools import add_build_tools
from torchmatrix.install.environments.installation import Installation, scratch_entry
from torchmatrix.install.environments.model import Environment
from torchmatrix.install.environments.private_copies import Original
from torchmatrix.install.locks.model import BuiltPackage
from torchmatrix.install.project_indexes import indexes_of_checkout
from torchmatrix.matrix.indexes import combined
from torchmatrix.matrix.markers import can_hold
from torchmatrix.matrix.model import ProjectIndex, Source, Stack
from torchmatrix_probe.redaction import redact, without_credentials
from torchmatrix_probe.runner.host import describe_host
from torchmatrix_probe.runner.processes import Ended

_INDEXES_FILE = "indexes.json"


@dataclass(frozen=True)
class BuiltWheel:
    path: Path
    package: BuiltPackage
    extras: tuple[str, ...]

    @property
    def indexes(self) -> list[ProjectIndex]:
        """The indexes that its repository names for single packages."""
        file = self.path.with_name(_INDEXES_FILE)
        return json.decode(file.read_bytes(), type=list[ProjectIndex]) if file.exists() else []

    def requirements(self, python: str) -> list[Requirement]:
        """What the wheel requires on this Python, with the extras that were asked for."""
        with zipfile.ZipFile(self.path) as archive:
            name = next(n for n in archive.namelist() if n.endswith(".dist-info/METADATA"))
            needs = parse_email(archive.read(name))[0].get("requires_dist", [])
        wanted = [
            need
            for need in map(Requirement, needs)
            if any(can_hold(str(need.marker or ""), python, extra) for extra in ("", *self.extras))
        ]
        for need in wanted:
            need.marker = None
        return wanted


@contextmanager
def built_wheel(source: Source, stack: Stack, base: Installation) -> Iterator[BuiltWheel]:
    """Hold the source's wheel for the torch in `base`, and build it if it is not cached."""
    lock, tools = base.lock, base.tools
    shown = without_credentials(source.text)
    commit = next((built.commit for built in lock.built if built.source == shown), None)
    if source.url and not commit:
        if tools.settings.offline:
            raise Unfinished(
                f"{shown} cannot be asked offline; run once online", package=source.name
            )
        commit = git.commit_of(source)
    files = trees.digest_of_tree(source.path) if source.path else None
    torch: list[object] = [package for package in lock.packages if package.name == "torch"]
    torch += [package for package in lock.conda if package.name == "pytorch"]
    # A build looks at the GPUs and the variables to decide which kernels to compile.
    circumstances = (describe_host()["gpus"], dict(stack.variables), base.builds)
    key = digest(commit or files, source.subdirectory, torch, lock.python, lock.cuda, circumstances)
    entry = tools.cache.entry("builds", f"{source.name}-{key}")
    with entry.held():
        folder = entry.fill(lambda folder: _build(source, commit, folder, stack, base))
        wheel = next(folder.glob("*.whl"))
        name, version, _, _ = parse_wheel_filename(wheel.name)
        yield BuiltWheel(
            wheel, BuiltPackage(name, str(version), shown, commit, files), source.extras
        )


def _build(source: Source, commit: str | None, out: Path, stack: Stack, base: Installation) -> None:
    tools = base.tools
    if commit and tools.settings.offline:
        raise Unfinished(f"{source.name} is not built yet, and git cannot be asked offline")
    with ExitStack() as held:
        if source.path:
            original = Original(source.path, stack.shared, is_to_be_built=True)
            tree = held.enter_context(original.private_copy(tools)).root
        else:
            tree = held.enter_context(scratch_entry(tools)).fill() / source.name
            git.check_out(source, commit or "", tree)
            own = indexes_of_checkout(tree / source.subdirectory)
            (out / _INDEXES_FILE).write_bytes(json.encode(own))
            tools = tools.with_indexes(combined([*tools.indexes, *own]))
        with base.private() as prefix:
            environment = Environment(stack, prefix / "bin" / "python")
            contents = environment.examine()
            folder = tree / source.subdirectory
            add_build_tools(folder, prefix, base.lock.as_of, contents.packages, tools)
            tools.tell(
                f"building {source.name} against torch {contents.packages.get('torch', '(absent)')}"
            )

            def build(toolchain: Mapping[str, str]) -> Ended:
                given = {**toolchain, **stack.variables, "PATH": environment.variables["PATH"]}
                options = ["--wheel", "--no-build-isolation", "--no-sources", f"--python={prefix}"]
                return tools.uv.run(
                    "build", *options, f"--out-dir={out}", folder, extra_variables=given
                )

            ended = compilers.build_with_matching_tools(build, contents, tools)
    if not ended.succeeded:
        output = redact(ended.output, {str(prefix): "<environment>"})
        kind = Unfinished if compilers.is_the_hosts_fault(ended) else Uninstallable
        raise kind(
            f"{source.name} does not build: {compilers.first_error(output)}",
            output,
            package=source.name,
        )
