"""Work out the rewrites that would mend each finding."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from torchmatrix.check.check_request import Upgrade
from torchmatrix.check.fix.editor.calls import declarations_of
from torchmatrix.check.fix.editor.names import dotted_name
from torchmatrix.check.fix.editor.rewriting import splices_for
from torchmatrix.check.fix.project_files import ProjectFiles
from torchmatrix.check.fix.successors import Successors
from torchmatrix.check.model import Check, is_accepted
from torchmatrix.errors import CannotEdit
from torchmatrix.findings import Finding, Location, Rewrite
from torchmatrix.project.code.model import INSTANCE, Use
from torchmatrix.uses.guard_evaluation import parts_of
from torchmatrix_probe.records.case_id import CaseId
from torchmatrix_probe.records.fixes import Fix


def with_rewrites(check: Check, upgrade: Upgrade, files: ProjectFiles) -> Check:
    """Give each finding the rewrites that mend it, where the editor can make them all."""
    if check.breaks or check.existing:
        planner = _Planner(check, upgrade, files)
        check.breaks = list(map(planner.planned, check.breaks))
        check.existing = list(map(planner.planned, check.existing))
    return check


class _Planner:
    def __init__(self, check: Check, upgrade: Upgrade, files: ProjectFiles) -> None:
        self._scan, self._files = upgrade.scan, files
        self._accepted, self._records = upgrade.request.accepted, upgrade.knowledge.failures
        self._successors = Successors(self._records.values(), check.candidate | check.assumed)
        places = {each.location for each in (*check.breaks, *check.existing)}
        self._faulty_tests = {
            it.location: it.test for it in self._scan.gates if it.location in places
        }
        self._uses: dict[Location | None, list[Use]] = defaultdict(list)
        for use in self._scan.uses:
            if use.location in places:
                self._uses[use.location].append(use)

    def planned(self, finding: Finding) -> Finding:
        if is_accepted(finding.id, self._accepted):
            return finding
        if rewrites := self._feasible(finding):
            return replace(finding, rewrites=rewrites)
        is_gone = CaseId.parse(finding.id).failure == "name-gone"
        imports = [it for it in self._uses.get(finding.location, ()) if it.kind == "import"]
        gone = [it for it in imports if is_gone or self._successors.lacks(it.name)]
        places = {each.location.whole_line for it in gone for each in self._through(it)}
        return replace(finding, used_at=tuple(sorted(places)))

    def _feasible(self, finding: Finding) -> tuple[Rewrite, ...]:
        with suppress(CannotEdit):
            rewrites = tuple(dict.fromkeys(self._rewrites(finding)))
            for file in {each.location.file for each in rewrites}:
                own = [each for each in rewrites if each.location.file == file]
                if not splices_for(self._files.source(file), own):
                    return ()
            return rewrites
        return ()

    def _rewrites(self, finding: Finding) -> Iterator[Rewrite]:
        kind = CaseId.parse(finding.id).failure
        fixes = self._records[kind].fixes if kind in self._records else ()
        uses = self._uses.get(finding.location, [])
        if options := [fix for fix in fixes if fix.option]:
            for fix in options:
                yield from self._for_option(fix, finding)
        elif finding.location in self._faulty_tests and not uses and kind != "demand-fails":
            yield Rewrite("compare versions", finding.location)
        elif len({use.name for use in uses}) == 1 and not self._waits_for_a_test(uses[0]):
            yield from self._for_use(uses[0], kind, fixes)

    def _waits_for_a_test(self, use: Use) -> bool:
        """Once a faulty test of a version is mended, the code behind it may no longer run."""
        guards = {part for test in use.guard.tests for part in parts_of(test)}
        return not guards.isdisjoint(self._faulty_tests.values())

    def _for_use(self, use: Use, kind: str, fixes: Sequence[Fix]) -> Iterator[Rewrite]:
        if kind == "not-loaded":
            yield from self._loading(use, use.name)
            return
        may_be_gone = kind == "name-gone" or kind in self._records
        if use.kind == "import":
            yield from self._for_import(use, kind == "name-gone") if may_be_gone else ()
        elif may_be_gone and (move := self._successors.of(use.name)):
            yield from self._renamed(use, move)
        elif use.kind == "call":
            about_calls = [it for it in fixes if not it.is_a_move and _is_about(it, use.name)]
            for fix in about_calls or self._successors.of_keywords(use):
                yield from _for_call(use, fix)

    def _through(self, use: Use) -> list[Use]:
        """The uses of what an import brings. When it fails, they have no findings of their own."""
        package = self._scan.by_package[use.lookup.route[0]]
        same = [it for name in package if _is_within(name, use.name) for it in package[name]]
        importers = {it.file for it in same if it.kind == "import"} - {use.file}
        return [it for it in same if it.kind != "import" and it.file not in importers]

    def _for_import(self, use: Use, is_gone: bool) -> Iterator[Rewrite]:
        through = self._through(use)
        if move := self._successors.of(use.name):
            lost = [it.name for it in through if self._successors.lacks(_successor(it.name, move))]
            if lost:
                raise CannotEdit(f"{lost[0]} did not move with its module")
            members = filter(None, map(self._successors.of, sorted({it.name for it in through})))
            risk = move.unsafe or next((it.unsafe for it in members if it.unsafe), "")
            yield Rewrite("rename", use.location, use.name, _successor(use.name, move), risk)
            for each in through:
                if _is_within(self._written(each), use.name):  # As after `import a.b.c`.
                    yield from self._renamed(each, move)
                else:
                    yield from self._loading(each, _successor(each.name, move), below=move.to)
                    yield from self._adapted(each, move)
        elif through:
            for each in through:
                if not (move := self._successors.of(each.name)):
                    raise CannotEdit(f"nothing is known to replace {each.name}")
                yield from self._renamed(each, move)
            yield Rewrite("drop import", use.location, use.name)
        elif (is_gone or self._successors.lacks(use.name)) and not use.file.endswith("__init__.py"):
            risk = "code elsewhere may import it from this file"
            yield Rewrite("drop import", use.location, use.name, risk=risk)

    def _renamed(self, use: Use, move: Fix) -> Iterator[Rewrite]:
        new = _successor(use.name, move)
        is_on_an_object = INSTANCE in use.lookup.route[: move.name.count(".") + 1]
        if is_on_an_object and move.name.rpartition(".")[0] != move.to.rpartition(".")[0]:
            raise CannotEdit("a method does not become a function")
        yield from self._loading(use, new)
        yield Rewrite("rename", use.location, use.name, new, move.unsafe)
        yield from self._adapted(use, move)

    def _adapted(self, use: Use, move: Fix) -> Iterator[Rewrite]:
        """What a call needs in order to mean the same to the name's successor."""
        if use.kind == "call":
            if not self._successors.takes(use, move):
                raise CannotEdit(f"{move.to} does not take the call as it is written")
            yield from _for_call(use, move) if use.name == move.name else ()

    def _loading(self, use: Use, name: str, below: str = "") -> Iterator[Rewrite]:
        module = self._successors.module_to_load(name)
        if module and (not below or module.startswith(f"{below}.")):
            yield Rewrite("add import", use.location, new=module)

    def _written(self, use: Use) -> str:
        with suppress(CannotEdit):
            return dotted_name(self._files.source(use.file).node_at(use.location))
        return ""

    def _for_option(self, fix: Fix, finding: Finding) -> Iterator[Rewrite]:
        for file in [finding.file] if finding.file in self._scan.files else self._scan.files:
            with suppress(CannotEdit):
                source = self._files.source(str(file))
                for node in declarations_of(source, fix.option, fix.to):
                    place = source.location_of(node)
                    yield Rewrite("add option", place, fix.option, fix.to, fix.unsafe)


def _for_call(use: Use, fix: Fix) -> Iterator[Rewrite]:
    function = fix.to if fix.is_a_move else use.name
    change = partial(Rewrite, location=use.location, risk=fix.unsafe, function=function)
    if fix.keyword in use.keywords:
        yield change("rename keyword", old=fix.keyword, new=fix.to)
    if fix.drop in use.keywords:
        yield change("drop keyword", old=fix.drop)
    for added in fix.added:
        if added.partition("=")[0] not in use.keywords:
            yield change("add keyword", new=added)


def _successor(name: str, move: Fix) -> str:
    return move.to + name[len(move.name) :]


def _is_within(name: str, outer: str) -> bool:
    return f"{name}.".startswith(f"{outer}.")


def _is_about(fix: Fix, name: str) -> bool:
    return not fix.name or _is_within(name, fix.name)
