"""The catalogue against the published map and boundaries."""

import re
from collections import defaultdict

import pytest

from record_checks import KINDS, check_records
from torchmatrix.catalogue import bundled
from torchmatrix.results.boundaries import read_boundaries
from torchmatrix.results.origins import Origins
from torchmatrix.results.outcome import concerns
from torchmatrix.results.store import read_run
from torchmatrix_probe.records import conditions, ranges
from torchmatrix_probe.records.reading import read_directory

DECIDED = {"pass": False, "known failure": True}
CASES = {case.id: case for case in read_directory(bundled.CASES)}
FAILURES = {case.failure.id: case.failure for case in CASES.values() if case.failure}
BOUNDARIES = read_boundaries(bundled.BOUNDARIES)


@pytest.fixture(scope="module")
def run():
    return read_run(bundled.PUBLISHED_RUN)


@pytest.fixture(scope="module")
def cells(run):
    """For each case, its cells with their stacks."""
    found = defaultdict(list)
    for stack in run.stacks:
        for cell in stack.cases:
            found[cell.id.partition("@")[0]].append((stack, cell))
    return found


def stacks_with(verdict, cells):
    return {stack.name for stack, cell in cells if cell.verdict == verdict}


def test_every_record_is_complete():
    check_records(list(CASES.values()))


def test_the_catalogue_is_broad():
    kinds = [failure.kind for failure in FAILURES.values()]
    assert set(kinds) == KINDS
    assert len(kinds) >= 75
    assert kinds.count("name-gone") <= len(kinds) / 2


def test_the_map_has_every_torch_and_no_surprise(run):
    """A case that it lacks is only reported, and is no reason to fail here."""
    minors = {".".join(stack.packages["torch"].split(".")[:2]) for stack in run.stacks}
    assert minors >= {*(f"1.{n}" for n in range(7, 14)), *(f"2.{n}" for n in range(17))}
    assert len(run.stacks) >= 50
    assert concerns(run) == []


def test_each_record_still_expects_what_was_measured(run, cells):
    stacks, origins = {stack.name: stack for stack in run.stacks}, Origins(run)
    for name, case in CASES.items():
        for stack, cell in (each for each in cells[name] if each[1].verdict in DECIDED):
            facts = {**stack.packages, "python": stack.python, "cuda": stack.lock.cuda}
            facts |= conditions.circumstances(stack.variables, stack.stand_in)
            facts[conditions.MISMATCHED] = " ".join(stack.no_deps)
            host = origins.of(stack, cell).host
            facts |= {"glibc": host.glibc, "gcc": host.gcc}
            for package in (each for each in stack.lock.conda if each.name == "pytorch"):
                facts[conditions.CONDA_BUILD] = re.search(r"_(\d+)\.(conda|tar)", package.file)[1]
            if writer := stacks.get(cell.id.partition("@")[2]):
                facts |= conditions.as_writer(writer.packages)
            expected = bool(conditions.expects_failure(case.fails_on, facts))
            assert expected == DECIDED[cell.verdict], (cell.id, stack.name)


def test_each_boundary_agrees_with_its_record():
    assert len({boundary.case for boundary in BOUNDARIES}) >= 100
    for boundary in BOUNDARIES:
        fails_on = CASES[boundary.case].fails_on
        for probe in boundary.skipped:  # What failed in another way must not be called good.
            assert conditions.expects_failure(fails_on, probe.stack), boundary
        for probe in (boundary.before, boundary.after):
            expected = bool(conditions.expects_failure(fails_on, probe.stack))
            assert expected == DECIDED[probe.verdict], boundary


def test_each_move_leaves_the_versions_that_were_red(cells):
    for failure in FAILURES.values():
        for package, within in map(ranges.split, failure.move):
            for stack, cell in cells[failure.id]:
                version = {**stack.packages, "python": stack.python}.get(package, "")
                if cell.verdict == "known failure" and not (stack.stand_in or "@" in cell.id):
                    assert not ranges.contains(within, version), (failure.id, stack.name)


def test_each_workaround_passes_where_its_failure_is_red(cells):
    for case in (case for case in CASES.values() if case.workaround and not case.gpus):
        own = [each for each in CASES.values() if each.failure is case.failure]
        red = {name for each in own for name in stacks_with("known failure", cells[each.id])}
        red -= stacks_with("not run", cells[case.id])
        assert not red or red & stacks_with("pass", cells[case.id]), case.id


def test_a_signature_matches_its_own_recorded_failure_and_no_others(cells):
    for case in (case for case in CASES.values() if case.failure):
        for _, cell in cells[case.id]:
            if cell.verdict == "known failure" and cell.detail:
                is_cut = "[cut when published]" in cell.detail
                assert is_cut or case.failure.matches(f"{cell.message}\n{cell.detail}"), cell.id
                # Source lines are indented, and an error that was handled is not this one.
                last = cell.detail.partition("\n\nOutput:")[0].rpartition("During handling")[2]
                said = "\n".join([cell.message, *re.findall(r"^\S.*", last, re.M)])
                # Two causes can print one message, and then the traceback tells them apart.
                matching = {
                    name
                    for name, each in FAILURES.items()
                    if each.matches(said)
                    if not each.context or any(re.search(it, cell.detail) for it in each.context)
                }
                assert matching <= {case.failure.id}, cell.id


def test_the_founding_failures_are_red_and_green(cells):
    for name in ("torchvision-new-empty-tensor", "ddp-buffer-inplace"):
        assert "torch1.7-released" in stacks_with("pass", cells[name])
        assert "torch1.9-released" in stacks_with("known failure", cells[name])
    red = stacks_with("known failure", cells["jit-torch-function-variadic"])
    assert red == {"torch1.9-stand-in"}
