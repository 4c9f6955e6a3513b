"""Sharing stacks out, and running one shard."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nightly_page
from in_process import typed
from test_across_stacks import CASES
from tiny_wheels import torch_wheel
from torchmatrix.cli import main
from torchmatrix.run.load_balancing import Load, share_out
from user import verdicts_of

AXES = "axes:\n  python: [$PYTHON]\n  torch: [each minor since 1.10]\n"
RUN = ("run", "--cases", "cases", "--json")

loads = st.lists(st.tuples(st.integers(0, 8), st.integers(10, 300)), min_size=1, max_size=30).map(
    lambda rows: [Load(f"s{n}", str(t), 20 + 10 * t, cost) for n, (t, cost) in enumerate(rows)]
)


@given(loads, st.integers(1, 12), st.randoms(use_true_random=False))
def test_every_stack_is_in_one_shard_and_no_shard_idles(loads, count, random):
    shards = share_out(loads, count)
    assert sorted(name for shard in shards for name in shard) == sorted(x.stack for x in loads)
    assert sum(map(bool, shards)) == min(count, len(loads))
    assert share_out(random.sample(loads, len(loads)), count) == shards


def test_shards_are_balanced_by_cost_and_keep_a_torch_together():
    light = [Load(f"{torch}{n}", torch, 20, 50) for torch in "abc" for n in (1, 2)]
    assert share_out([*light, Load("heavy", "d", 80, 300)], 2) == [
        ["heavy"],
        ["a1", "a2", "b1", "b2", "c1", "c2"],
    ]


def test_a_torch_that_would_hold_the_night_up_is_parted():
    crowd = [Load(f"a{n}", "a", 20, 100) for n in range(12)]
    shards = share_out([*crowd, Load("b", "b", 20, 100), Load("c", "c", 20, 100)], 3)
    assert sorted(map(len, shards)) == [4, 5, 5]


def test_the_pages_shards_agree_across_a_release_and_read_each_others_files(user, index):
    newest = "stacks:\n- {name: newest, python: $PYTHON, torch: latest}\n"
    user.write("matrix.yaml", AXES + newest)
    user.write("cases/test_it.py", CASES.replace("fails_on", "bare=True, fails_on"))
    plan, first, second, merge = nightly_page.commands("Shards")
    assert typed(user, *plan, "--cases", "cases").code == 0
    assert typed(user, *first, "--cases", "cases").code == 0
    index.wheels.append(torch_wheel("2.6.0", "2025-01-29"))
    assert typed(user, *second, "--cases", "cases").code == 0
    merged = typed(user, *merge, "--json")
    assert merged.code == 0
    stacks = merged.json["stacks"]
    assert [s["packages"]["torch"] for s in stacks] == ["2.5.1", "1.10.2", "2.5.1"]
    assert stacks[0]["part"] == stacks[2]["part"] != stacks[1]["part"]
    assert {verdicts_of(stack)[f"too-new@{stacks[1]['name']}"] for stack in stacks} == {"pass"}

    user.write("matrix.yaml", AXES + "stacks:\n- {name: newest, torch: 2.5.1}\n")
    answer = typed(user, *first, "--cases", "cases")
    assert answer.code == 2
    assert "plan again" in answer.stderr


def test_with_no_plan_a_release_between_shards_is_reported(user, index, monkeypatch, capsys):
    monkeypatch.chdir(user.folder)
    user.write("matrix.yaml", AXES)
    user.write("cases/test_it.py", CASES.replace("fails_on", "bare=True, fails_on"))
    codes = [typed(user, *RUN, "--shard", f"{n}/3", "--out", f"shards/{n}").code for n in (1, 2, 3)]
    assert codes == [0, 0, 0]
    assert main(["merge", "shards"]) == 0
    older, newer = user.latest_run()["stacks"]
    assert verdicts_of(newer)[f"too-new@{older['name']}"] == "pass"

    index.wheels.append(torch_wheel("2.6.0", "2025-01-29"))
    typed(user, *RUN, "--shard", "3/3", "--out", "shards/3", "--case", "save")
    assert main(["merge", "shards"]) == 3
    assert "shared the stacks out differently" in capsys.readouterr().out


def test_a_gpu_runners_interpreter_is_not_looked_for_on_the_others(user):
    user.stack(cases=CASES.replace("fails_on", "bare=True, fails_on"))
    matrix = (user.folder / "matrix.yaml").read_text()
    user.write("matrix.yaml", matrix + "- {name: image, interpreter: /absent/bin/python}\n")
    plan = typed(user, "plan", "--gpu-runners=t4", "--cases=cases", "--json").json
    assert plan["shards"] == {"1/1": ["one"], "t4:1/1": ["image", "one"]}
    only_theirs = typed(
        user, "plan", "--gpu-runners=t4", "-s=image", "--cases=cases", "--out=o", "--github"
    )
    assert only_theirs.stdout.startswith("cpu=[]\n")
    answer = typed(user, *RUN, "--plan=reports", "--shard=1/1")
    assert answer.code == 0
    assert list(answer.verdicts) == ["save", "too-new@one"]


def test_a_plan_stays_within_githubs_matrix(tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("TORCHMATRIX_CACHE", str(tmp_path / "cache"))
    stacks = [{"name": f"s{n}", "interpreter": f"/opt/{n}/python"} for n in range(257)]
    stacks[0]["tags"] = stacks[1]["tags"] = ["gpu"]
    (tmp_path / "matrix.yaml").write_text(json.dumps({"stacks": stacks}))
    plan = ["plan", f"--matrix={tmp_path}/matrix.yaml", f"--out={tmp_path}", "--github"]
    (tmp_path / "test_it.py").write_text(nightly_page.CASES)
    plan.append(f"--cases={tmp_path}")

    def planned(*flags):
        assert main([*plan, *flags]) == 0
        return [json.loads(line[4:]) for line in capsys.readouterr().out.splitlines()]

    assert list(map(len, planned("--shards=256"))) == [256, 0]
    cpu, gpu = planned("--gpu-runners", "t4, h100")
    assert len(cpu) == 16
    assert gpu[1] == {"shard": "h100:1/1", "runner": "h100"}
    assert main([*plan, "--shards=253", "--gpu-shards=2", "--gpu-runners=t4,h100"]) == 2


@pytest.mark.parametrize("shard", ["0/2", "3/2", "1/0", "1", "", "1/257", "a/b", "-1/2"])
def test_a_shard_that_cannot_be_is_refused(shard, capsys):
    with pytest.raises(SystemExit, match="2"):
        main(["run", f"--shard={shard}"])
    assert "is not a shard" in capsys.readouterr().err


@pytest.mark.parametrize(
    "flags", ["--plan=p", "--plan=p --shard=1/1 -s a", "--shard=1/2 --python=p", "--shard=t4:1/1"]
)
def test_flags_that_contradict_are_refused(flags, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHMATRIX_CACHE", str(tmp_path / "cache"))
    (tmp_path / "test_it.py").write_text(nightly_page.CASES)
    assert main(["run", *flags.split(), f"--cases={tmp_path}", f"--out={tmp_path}"]) == 2
