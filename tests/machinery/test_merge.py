"""Merging the runs of shards and hosts."""

import json
from typing import get_args

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

import made_up
from torchmatrix.cli import main
from torchmatrix.results.merging import merge_runs
from torchmatrix.results.model import (
    SET_UP,
    Cell,
    Gpu,
    Problem,
    Row,
    Shard,
    Sharding,
    Torch,
    Verdict,
)
from torchmatrix.results.origins import Origins
from torchmatrix.results.outcome import concerns, exit_code
from torchmatrix.results.plan_file import PlanFile, write_plan
from torchmatrix.results.store import read_run, save_run, schema
from torchmatrix_probe.records import verdicts

CPU = made_up.HOST
T4 = replace(CPU, id="t4", gpus=[Gpu("Tesla T4", "7.5")], driver="550")
ROWS = [Row("cpu"), Row("gpu", gpus=1)]
HALVES = Sharding("20260101T0-plan", {"1/2": ["a"], "2/2": ["b"]}, "2026-01-01T00:00:00Z")


def column(name="a", torch="2.1.0", cuda="12.1", tags=(), **seen):
    cells = [
        Cell(case, verdict, f"it is {verdict}", surprise=verdicts.is_surprise(verdict, False))
        for case, verdict in seen.items()
    ]
    held = {"python": "3.11.0", "packages": {"torch": torch}, "torch": Torch(torch, cuda, [], [])}
    return made_up.stack(name, *cells, tags=list(tags), **held)


def run(host, *stacks, day=1, hour=0, shard=None, sharding=HALVES):
    when = {
        "id": f"202601{day:02}T{hour:02}-{host.id}{(shard or '')[:1]}",
        "started": f"2026-01-{day:02}T{hour:02}:00:00Z",
    }
    sharing = {"shard": Shard(sharding.id, shard), "shardings": [sharding]} if shard else {}
    return replace(made_up.run(*stacks, rows=ROWS), host=host, **when, **sharing)


def seen_in(merged):
    origins = Origins(merged)
    return {
        (stack.name, cell.id): [
            (each.verdict, origins.of(stack, each).host.id, origins.of(stack, each).date[8:10])
            for each in (cell, *cell.others)
        ]
        for stack in merged.stacks
        for cell in stack.cases
    }


columns = st.builds(
    lambda name, torch, seen: column(name, torch, **seen),
    st.sampled_from("ab"),
    st.sampled_from(["2.1.0", "2.1.0", "2.1.1"]),
    st.dictionaries(
        st.sampled_from(["cpu", "gpu"]), st.sampled_from(get_args(Verdict)), min_size=1
    ),
)
several_runs = st.lists(
    st.tuples(
        st.sampled_from([CPU, T4]),
        st.lists(columns, min_size=1, unique_by=lambda stack: stack.name),
        st.sampled_from([None, "1/2", "2/2"]),
    ),
    min_size=2,
    max_size=4,
).map(
    lambda made: [
        run(replace(host, id=f"h{day}"), *stacks, day=day, shard=shard)
        for day, (host, stacks, shard) in enumerate(made, 1)
    ]
)


@settings(max_examples=60)
@given(several_runs, st.randoms(use_true_random=False))
def test_order_repeats_and_grouping_change_nothing_and_no_finding_is_lost(runs, random):
    whole = merge_runs(runs)
    assert merge_runs(random.sample(runs, len(runs))) == whole
    assert merge_runs([whole]) == merge_runs([whole, *runs, *runs]) == whole
    assert merge_runs([merge_runs(runs[:-1]), runs[-1]]) == whole
    kept = {
        (name[0], case, each[0]) for (name, case), all_ in seen_in(whole).items() for each in all_
    }
    given_ = {(s.name, c.id, c.verdict) for each in runs for s in each.stacks for c in s.cases}
    assert {each for each in given_ if each[2] != "not run"} <= kept
    if any(cell.surprise for each in runs for stack in each.stacks for cell in stack.cases):
        assert exit_code(whole) != 0


def test_each_verdict_keeps_its_host_and_date():
    on_cpu = run(CPU, column(cpu="other failure", gpu="not run"), day=2)
    merged = merge_runs([on_cpu, run(T4, column(cpu="pass", gpu="pass"))])
    assert seen_in(merged) == {
        ("a", "cpu"): [("other failure", "host", "02"), ("pass", "t4", "01")],
        ("a", "gpu"): [("pass", "t4", "01")],
    }


def test_a_surprise_on_the_host_that_is_not_shown_first_is_a_finding():
    red, green = column(cpu="known failure"), column(cpu="pass")
    red.cases[0].surprise, green.cases[0].surprise = False, True
    [concern] = concerns(merge_runs([run(CPU, red), run(T4, green)]))
    assert str(concern) == "a: cpu: on another host (Tesla T4): passes, but was expected to fail"


def test_an_error_stands_until_its_own_host_tries_again():
    broken = made_up.stack(
        "a", Cell("cpu", "error", "no disk"), problem=Problem("error", "no disk")
    )
    runs = [run(T4, broken), run(CPU, column(cpu="pass"), day=2)]
    assert len(merge_runs(runs).stacks) == 1
    assert exit_code(merge_runs(runs)) == 3
    assert exit_code(merge_runs([*runs, run(T4, column(cpu="pass"), day=3)])) == 0
    namesake = replace(CPU, id=T4.id)
    assert exit_code(merge_runs([*runs, run(namesake, column(cpu="pass"), day=3)])) == 3


def test_a_project_that_the_gpu_host_could_not_set_up_is_unchecked():
    def merged(unable, able):
        skipped, done = (column(cpu="pass", **{SET_UP: each}) for each in ("not run", "pass"))
        return merge_runs([run(unable, skipped), run(able, done)])

    assert exit_code(merged(T4, CPU)) == 3
    assert exit_code(merged(CPU, T4)) == 0


def test_with_no_plan_last_nights_shard_does_not_stand_in_for_tonights():
    def shard(name, stack, **when):
        by_pins = replace(HALVES, planned="")
        return run(CPU, column(stack, cpu="pass"), shard=name, sharding=by_pins, **when)

    merged = merge_runs([shard("1/2", "a", day=2), shard("2/2", "b", hour=1)])
    [concern] = concerns(merged)
    assert "shard 2/2 (b) is missing: its run is from an earlier night" in concern.text
    assert exit_code(merge_runs([merged, shard("2/2", "b", day=2, hour=5)])) == 0


def test_different_versions_never_share_a_column():
    older = run(T4, column(cpu="pass", gpu="pass"))
    merged = merge_runs([older, run(CPU, column(torch="2.1.1", cpu="pass", gpu="not run"))], True)
    assert [(s.name, s.packages["torch"]) for s in merged.stacks] == [
        ("a", "2.1.0"),
        ("a~2", "2.1.1"),
    ]
    assert [concern.stack for concern in concerns(merged)] == ["a~2"]


def recalled(stack):
    return replace(stack, cases=[replace(cell, measured="2025-12-01") for cell in stack.cases])


@pytest.mark.parametrize(
    ("runs", "code"),
    [
        ([run(T4, column(gpu="pass"), column("b", cuda="cpu", gpu="not run"))], 0),
        ([run(T4, column(gpu="pass", tags=["gpu"]), column("b", gpu="not run"))], 0),
        ([run(T4, column(gpu="pass"), column("b", cpu="pass", gpu="not run"))], 3),
        ([run(T4, column(cpu="pass", gpu="blocked"))], 3),
        ([run(T4, column(cpu="pass"))], 3),
        ([run(T4, column(cuda="cpu", cpu="pass"))], 3),
        ([run(T4, recalled(column(gpu="pass")))], 3),
        ([run(T4, column(gpu="pass")), run(CPU, column(gpu="not run"), day=5)], 3),
        ([run(T4, column(gpu="pass"), hour=1), run(CPU, column(gpu="not run"), day=2)], 3),
        ([run(T4, column(gpu="pass")), run(CPU, column(gpu="not run"), hour=6)], 0),
        (
            [
                run(T4, column(gpu="pass"), shard="1/2"),
                run(T4, column("b", gpu="pass"), day=5, shard="2/2"),
            ],
            0,
        ),
    ],
)
def test_require_gpu(runs, code):
    assert exit_code(merge_runs(runs, require_gpu=True)) == code


@pytest.mark.parametrize(
    ("on_the_other", "said"),
    [("pass", []), ("not run", ["the runners labelled h100 ran no GPU case"])],
)
def test_one_runners_gpu_does_not_stand_in_for_anothers(on_the_other, said):
    both = replace(HALVES, shards={"t4:1/1": ["a"], "h100:1/1": ["a"]})
    runs = [
        run(T4, column(gpu="pass"), shard="t4:1/1", sharding=both),
        run(T4, column(gpu=on_the_other), shard="h100:1/1", sharding=both),
    ]
    assert list(map(str, concerns(merge_runs([merge_runs(runs)], require_gpu=True)))) == said


def test_no_hosts_run_is_passed_over_and_last_nights_merge_is_not_taken(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    merge = ["merge", "hosts", "--out", "hosts/merged"]
    for day, verdict, code in ((1, "crash", 1), (2, "pass", 0)):
        save_run(run(CPU, column(cpu=verdict), day=day), tmp_path / "hosts/cpu")
        assert main(merge) == code
    (tmp_path / "hosts/died-at-its-start/runs").mkdir(parents=True)
    assert main(merge) == 3


def test_a_missing_stale_or_broken_shard_is_reported(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    write_plan(PlanFile(1, HALVES.id, HALVES.planned, HALVES.shards, []), tmp_path)
    with_the_plan = ["merge", "shards", "--plan", "plan.json"]
    assert main(with_the_plan) == 3
    assert [shard.name for shard in read_run(tmp_path / "reports").missing] == ["1/2", "2/2"]

    save_run(run(CPU, column(cpu="pass"), shard="1/2"), tmp_path / "shards/1")
    assert main(["merge", "shards"]) == 3
    assert "shard 2/2 (b) is missing" in capsys.readouterr().out
    assert "shard 2/2 (b) is missing" in (tmp_path / "reports/summary.md").read_text()
    jsonschema.validate(
        json.loads((tmp_path / "reports/run.json").read_text()), json.loads(schema())
    )
    assert main(["publish"]) == 0
    assert "b is published with an error" in capsys.readouterr().err

    save_run(run(CPU, column("b", cpu="pass")), tmp_path / "shards/2")
    assert main(with_the_plan) == 3
    (tmp_path / "shards/2/run.json").write_text('{"format": 1, "id')
    assert main(with_the_plan) == 3
    assert main(["merge", "shards"]) == 2
    (tmp_path / "shards/2/run.json").unlink()
    save_run(run(CPU, column("b", cpu="pass"), shard="2/2"), tmp_path / "shards/2")
    earlier_plan = replace(HALVES, id="earlier")
    stale = run(CPU, column(cpu="crash"), shard="1/2", sharding=earlier_plan)
    save_run(stale, tmp_path / "shards/3")
    assert main(with_the_plan) == 0
    save_run(run(T4, column(cpu="crash")), tmp_path / "shards/3")
    assert main(with_the_plan) == 3
    assert main(["merge", "shards", "--out", "shards"]) == 2


@pytest.mark.parametrize("through", ["the publication", "the folder"])
def test_lost_coverage_outlasts_the_hosts_and_the_nights(through, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "history").mkdir()

    def night(day, verdict):
        host = replace(T4, id=f"node{day}")
        save_run(run(host, column(cpu="pass", gpu=verdict), day=day), tmp_path / "shard")
        if through == "the folder":
            return main(["merge", "shard"])
        code = main(["merge", "shard", "--history", "history", "--out", f"night{day}"])
        assert main(["publish", f"night{day}", "--out", "history"]) == 0
        return code

    seen = ["not run", "pass", "not run", "not run", "pass"]
    assert [night(day, verdict) for day, verdict in enumerate(seen, 1)] == [0, 0, 3, 3, 0]


def test_publishing_keeps_hosts_dates_and_disagreements(tmp_path):
    merged = merge_runs(
        [run(CPU, column(cpu="crash")), run(T4, column(cpu="pass", gpu="pass"), day=2)]
    )
    save_run(merged, tmp_path)
    assert main(["publish", str(tmp_path), "--out", str(tmp_path / "site")]) == 0
    assert seen_in(read_run(tmp_path / "site")) == seen_in(merged)
