"""Find each use of other packages in a project. Its code is parsed, and never run."""

import gc
import os
from collections.abc import Iterator, Sequence
from operator import attrgetter
from pathlib import Path

from torchmatrix.errors import InputError
from torchmatrix.findings import Unchecked
from torchmatrix.project.code import sources
from torchmatrix.project.code.distributions import STANDARD, WELL_KNOWN
from torchmatrix.project.code.following import Follower
from torchmatrix.project.code.linking import Linker
from torchmatrix.project.code.model import Command, Guard, Kind, Scan, Use
from torchmatrix.project.code.statements import FileReader


def scan(path: Path) -> Scan:
    """Find the uses in a folder or in one file. A file that is not code has none."""
    if not path.exists():
        raise InputError(f"{path}: no such file or folder")
    # Searching a million young nodes for cycles would take a third of the time.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return _scan(path)
    finally:
        if was_collecting:
            gc.enable()


def _scan(path: Path) -> Scan:
    unread: list[Unchecked] = []
    if path.is_dir():
        root = path.resolve()
        present = wanted = list(sources.walk(root, unread))
    else:
        root, wanted = path.parent.resolve(), [path.name]
        present = _neighbours(root) if sources.is_code(root, path.name) else []
    code = [file for file in wanted if sources.is_code(root, file)]
    readers = {it: reader for it in code if (reader := sources.read_file(root / it, it, unread))}
    linker = Linker(present, readers, root.name)
    uses = [use for file, reader in readers.items() for use in _link(file, reader, linker)]
    follower = Follower(readers, linker)
    uses += [use for reader in readers.values() for use in follower.uses_in(reader)]
    # Within a line they stay in the order in which they are evaluated.
    uses.sort(key=attrgetter("location.whole_line"))
    modules = _third_party(uses)
    by_module: dict[str, list[Use]] = {}
    for use in uses:
        by_module.setdefault(use.lookup.route[0], []).append(use)
    commands: dict[str, list[Command]] = {}
    for file in wanted:
        if file.endswith(sources.WITH_COMMANDS):
            for module, command in sources.commands_in(root, file):
                commands.setdefault(module, []).append(command)
    return Scan(
        root,
        files=list(readers),
        uses=uses,
        gates=[gate for reader in readers.values() for gate in reader.gates],
        modules=modules,
        own=frozenset(linker.own),
        maybe_own=frozenset(
            module
            for module in modules.keys() - WELL_KNOWN
            if linker.may_be_own(module, by_module[module])
        ),
        texts={file: reader.text for file, reader in readers.items()},
        native_files=[file for file in wanted if file.endswith(sources.NATIVE)],
        with_commands=[file for file in wanted if file.endswith(sources.WITH_COMMANDS)],
        commands=commands,
        unread=unread,
        importers=linker.importers,
        branches={file: reader.branches for file, reader in readers.items()},
        own_imports=[
            (use, loaded)
            for file, reader in readers.items()
            for use in reader.uses
            if use.kind == "import"
            for loaded in linker.loaded_by(file, use.lookup.route)
        ],
    )


def _link(file: str, reader: FileReader, linker: Linker) -> Iterator[Use]:
    """The file's uses of other packages, with those that go through the project's modules."""
    for reference in reader.references:
        linked = linker.link(file, reference.lookup) if reference.lookup else []
        reference.lookup = linked[0].lookup if linked else None
        reference.value = linked[0].value if linked else None
    lookups = dict.fromkeys([use.lookup for use in reader.uses])
    own = {it: linker.link(file, it) for it in lookups if linker.start(file, it.route) is not None}
    for use in reader.uses:
        if use.lookup not in own:
            yield use
            continue
        for lookup, tests, *_ in own[use.lookup]:
            if lookup:
                # What is imported from the project's module is an attribute of the package.
                kind: Kind = "attribute" if use.kind == "import" else use.kind
                guard = Guard(use.guard.tests + tests, use.guard.catches)
                yield use._replace(lookup=lookup, kind=kind, guard=guard)


def _neighbours(folder: Path) -> list[str]:
    """What a single file can import from beside it, without walking all that is there."""
    return [
        found.relative_to(folder).as_posix()
        for pattern in ("*.py", "*/*.py")
        for found in folder.glob(pattern)
        if os.path.isfile(found)
    ]


def _third_party(uses: Sequence[Use]) -> dict[str, Use]:
    modules: dict[str, Use] = {}
    imports = [use for use in uses if use.kind == "import" and use.lookup.route[0] not in STANDARD]
    for use in sorted(imports, key=lambda use: use.guard != Guard()):
        modules.setdefault(use.lookup.route[0], use)
    return dict(sorted(modules.items()))
