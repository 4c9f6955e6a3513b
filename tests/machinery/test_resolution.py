"""From pins to locks, with real uv against a local index."""

from dataclasses import replace

import pytest

from tiny_wheels import torch_wheel, wheel
from user import versions_in

CONDA_FORGE = [
    ("python", "3.10.15", "h_cpython", []),
    ("pip", "24.0", "h", ["python"]),
    ("pytorch", "2.5.1", "cpu_py310h", ["python 3.10.*"]),
    ("pytorch", "2.5.1", "cuda118_py310h", ["python 3.10.*", "__cuda"]),
    ("torchvision", "0.20.1", "cpu_py310h", ["python 3.10.*", "pytorch 2.5.* cpu*"]),
    ("torchvision", "0.20.1", "cuda118py310h", ["python 3.10.*", "pytorch 2.5.* cuda*"]),
    ("detectron2", "0.6", "cpu_py310h", ["python 3.10.*", "pytorch >=2.5.1,<2.6.0a0"]),
]


def offer_on_pytorchs_index(index, folder, torch, torchvision, cuda):
    tag = folder.rpartition("/")[2]
    index.pytorch.setdefault(folder, []).extend(
        [
            torch_wheel(f"{torch}+{tag}", cuda=cuda, requires=["helper"]),
            wheel("torchvision", f"{torchvision}+{tag}", requires=[f"torch=={torch}"]),
            wheel("helper", "99"),
        ]
    )


def test_partners_and_dependencies_are_of_the_stacks_own_time(user):
    locks = user.lock(
        """
        stacks:
        - {torch: 1.9.0}
        - {torch: 1.9}
        - {torch: 1.10}
        - {torch: 1.9.0, as-of: today}
        - {torch: latest, as-of: 2021-12-31}
        - {torch: "<2"}
        - {torch: latest}
        - {torch: 1.9.0, torchvision: none}
        """
    )
    found = [
        [versions_in(lock).get(n) for n in ("torch", "torchvision", "helper")] for lock in locks
    ]
    assert found == [
        ["1.9.0", "0.10.0", "1.0"],
        ["1.9.1", "0.10.1", "1.0"],
        ["1.10.2", "0.11.3", "1.0"],
        ["1.9.0", "0.10.0", "2.0"],
        ["1.9.1", "0.10.1", "1.0"],
        ["1.10.2", "0.11.3", "1.0"],
        ["2.5.1", "0.20.1", "2.0"],
        ["1.9.0", None, "1.0"],
    ]
    assert locks[0]["python"] == "3.9"
    assert locks[0]["as_of"] == "2021-07-15T00:00:00Z"
    assert all(package["sha256"] for package in locks[0]["packages"])


def test_the_python_is_the_newest_that_the_whole_stack_has_wheels_for(user, index):
    def tag(minor):
        return f"cp3{minor}-cp3{minor}-manylinux1_x86_64"

    index.wheels += [torch_wheel("1.13.1", "2022-12-15", tag=tag(minor)) for minor in (9, 10, 11)]
    index.wheels += [wheel("torchvision", "0.14.1", "2022-12-15", ["torch==1.13.1"], tag=tag(10))]
    assert user.lock("stacks: [{torch: 1.13}]")[0]["python"] == "3.10"


def test_latest_passes_over_what_is_yanked_or_unreleased(user, index):
    index.wheels += [replace(wheel("helper", "3.0"), yanked=True), wheel("helper", "4.0rc1")]
    locks = user.lock("axes: {helper: [latest, pre]}")
    assert [versions_in(lock)["helper"] for lock in locks] == ["2.0", "4.0rc1"]


@pytest.mark.parametrize(
    ("pins", "reason"),
    [
        ("torch: 1.9.7", "the nearest are 1.9.0, 1.9.1, 1.10.2, 2.5.1"),
        ("torch: 1.9.0, torchvision: 0.11.3", "0.11.3 depends on torch==1.10.2"),
        ("torch: 1.9.0, transformers: latest", "depends on torch>=2"),
        ("torch: 2.5.1, as-of: 2021-01-01", "came out on 2024-10-29"),
        ("torch: 1.9.0, packages: [nosuch]", "no package is called 'nosuch'"),
    ],
)
def test_impossible_pins_are_uninstallable(user, pins, reason):
    user.stack(pins)
    answer = user.run()
    assert answer.code == 1
    assert answer.verdicts == {"test_fine": "uninstallable"}
    assert reason in answer.cells["test_fine"]["message"]


@pytest.mark.parametrize("fault", [401, 403, 404, 429, 503, "down", "no dates", "offline"])
def test_a_broken_index_is_an_error_and_never_the_stacks_fault(user, index, fault):
    user.stack()
    index.status = fault if isinstance(fault, int) else None
    index.gives_dates = fault != "no dates"
    if fault == "down":
        index.stop()
    answer = user.run(*(["--offline"] if fault == "offline" else []))
    assert answer.code == 3
    assert answer.verdicts == {"test_fine": "error"}


def test_a_stated_date_needs_an_index_that_has_dates(user, index):
    index.gives_dates = False
    user.stack("torch: 1.9.0, as-of: 2021-07-15")
    assert "add 'as-of: today'" in user.run().stack["problem"]["message"]
    user.stack("torch: 1.9.0, as-of: today")
    assert user.run().verdicts == {"test_fine": "pass"}


def test_axes_drop_what_cannot_go_together_but_not_what_does_not_exist(user):
    user.stack()
    user.write(
        "matrix.yaml", "axes: {python: $PYTHON, torch: [1.9, 2.5, 2.55], transformers: 4.46}"
    )
    answer = user.run()
    [dropped] = answer.json["dropped"]
    assert dropped["name"].startswith("torch1.9-")
    assert f"Dropped {dropped['name']}" in answer.stderr
    assert [s["cases"][0]["verdict"] for s in answer.json["stacks"]] == ["pass", "uninstallable"]


@pytest.mark.parametrize(
    ("pins", "torch", "cuda"),
    [
        ("torch: 2.5.1, cuda: 12.4", "2.5.1", "12.4"),
        ("torch: 2.5, cuda: cu118", "2.5.1+cu118", "11.8"),
        ("torch: 2.5.1, cuda: cpu", "2.5.1+cpu", "cpu"),
        ("torch: 1.9.0+cu111", "1.9.0+cu111", "11.1"),
        ("torch: '>=1.9', cuda: 11.1", "1.9.0+cu111", "11.1"),
        ("torch: nightly", "2.6.0.dev20241101+cu124", "12.4"),
        ("torch: 2.6.0rc1, cuda: cpu", "2.6.0rc1+cpu", "cpu"),
    ],
)
def test_cuda_picks_that_build(user, index, pins, torch, cuda):
    offer_on_pytorchs_index(index, "cu118", "2.5.1", "0.20.1", "11.8")
    offer_on_pytorchs_index(index, "cpu", "2.5.1", "0.20.1", None)
    offer_on_pytorchs_index(index, "cu111", "1.9.0", "0.10.0", "11.1")
    offer_on_pytorchs_index(
        index, "nightly/cu124", "2.6.0.dev20241101", "0.21.0.dev20241102", "12.4"
    )
    offer_on_pytorchs_index(index, "test/cpu", "2.6.0rc1", "0.21.0rc1", None)
    user.stack(pins)
    stack = user.run().stack
    assert stack["problem"] is None
    assert stack["packages"]["torch"] == torch
    assert stack["torch"]["cuda"] == cuda
    assert stack["packages"]["torchvision"].partition("+")[2] == torch.partition("+")[2]
    assert stack["packages"]["helper"] != "99"


def test_a_build_that_never_existed_names_those_that_do(user, index):
    offer_on_pytorchs_index(index, "cu121", "2.5.1", "0.20.1", "12.1")
    user.offer_on_conda_forge(CONDA_FORGE)
    user.stack("torch: 2.5.1, cuda: 12.9")
    problem = user.run().stack["problem"]
    assert problem["verdict"] == "uninstallable"
    assert problem["message"].endswith("its builds are cpu, 11.8, 12.1, 12.4")


def test_a_build_is_not_denied_while_pytorchs_index_is_silent(user):
    user.stack("torch: 2.5.1, cuda: 12.1")
    assert user.run().verdicts == {"test_fine": "error"}


def test_a_mislabelled_build_is_never_reported_under_its_label(user, index):
    offer_on_pytorchs_index(index, "cu118", "2.5.1", "0.20.1", "12.1")
    user.stack("torch: 2.5.1, cuda: 11.8")
    assert user.run().verdicts == {"test_fine": "uninstallable"}


def test_conda_forge_supplies_detectron2_and_the_builds_that_others_lack(user, index):
    index.wheels.append(wheel("detectron2", "0.6"))
    user.offer_on_conda_forge(CONDA_FORGE)
    with_detectron2, with_cuda = user.lock(
        """
        stacks:
        - {torch: 2.5, cuda: cpu, packages: [detectron2==0.6], transformers: 4.46}
        - {torch: 2.5, cuda: 11.8}
        """
    )
    assert "linux-64/detectron2-0.6-cpu_py310h.conda" in [
        p["file"] for p in with_detectron2["conda"]
    ]
    assert versions_in(with_detectron2) == {"transformers": "4.46.3"}
    assert with_cuda["cuda"] == "11.8"
    assert with_cuda["python"] == "3.10"
    assert not [request for request in index.requests if "detectron2" in request]


def test_a_strangers_detectron2_is_never_installed_as_a_dependency(user, index):
    index.wheels += [wheel("detectron2", "0.6"), wheel("wrapper", "1.0", requires=["detectron2"])]
    user.stack("torch: 1.9.0, packages: [wrapper]")
    assert "add 'detectron2:'" in user.run().stack["problem"]["message"]
    assert not [request for request in index.requests if "files/detectron2" in request]


def test_a_marked_pin_or_a_bare_name_is_not_cut_off(user):
    marked, bare = user.lock(
        """
        stacks:
        - {torch: 1.9.0, packages: ['helper==2.0 ; python_version >= "3.8"']}
        - {torch: 1.9.0, packages: [nvidia-cuda-runtime-cu12]}
        """
    )
    assert versions_in(marked)["helper"] == "2.0"
    assert bare["cuda"] == "10.2"


def test_an_axis_does_not_drop_a_cuda_that_no_torch_has(user, index):
    offer_on_pytorchs_index(index, "cu118", "2.5.1", "0.20.1", "11.8")
    user.write("matrix.yaml", "axes: {torch: 1.9.0, cuda: [11.8, 9.9]}")
    answer = user.type("lock")
    assert answer.code == 1
    assert "cu118: dropped" in answer.stderr
    assert "cu99: not locked" in answer.stderr


def test_a_nightly_does_not_lose_its_detectron2(user):
    user.stack("torch: nightly, detectron2: 0.6")
    assert "give a git URL" in user.run().stack["problem"]["message"]
