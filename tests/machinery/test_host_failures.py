"""The known failures that depend on glibc and on the compiler."""

import os
import shutil
import subprocess

import pytest

from torchmatrix.cli import main
from torchmatrix.doctor.known_failures import examine_versions, fix_for
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.explain.explain_log import explain
from torchmatrix_probe.runner import host, survey

STACK, HEADER = "torch-executable-stack", "extension-missing-cstdint"
REFUSED = (
    "ImportError: libtorch_cpu.so: cannot enable executable stack as shared object requires: "
    "Invalid argument\n"
)
UNNAMED = (
    "/venv/torch/include/c10/util/StringUtil.h:133:3: error: \u2018uint32_t\u2019 does not name a "
    "type\n"
)


def compiler(folder, release):
    """A stand-in that prints only the macro which tells GCC's release."""
    file = folder / f"g++-{release}"
    file.write_text(f"#!/bin/sh\necho '#define _GLIBCXX_RELEASE {release}'\n")
    file.chmod(0o755)
    return str(file)


@pytest.fixture
def pretend(monkeypatch, tmp_path):
    def to_have(glibc, gcc):
        monkeypatch.setattr(host.platform, "libc_ver", lambda: ("glibc", glibc))
        monkeypatch.setenv("CXX", compiler(tmp_path, gcc))
        monkeypatch.delenv("GLIBC_TUNABLES", raising=False)

    return to_have


@pytest.mark.skipif(not shutil.which("g++"), reason="there is no g++")
@pytest.mark.parametrize("may_run", [True, False])
def test_the_release_of_a_real_gcc_is_found_and_a_missing_one_is_none(may_run):
    said = subprocess.check_output(["g++", "-dumpversion"], text=True)
    facts = host.host_facts({**os.environ, "CXX": "g++"}, may_run)
    assert facts["gcc"] == said.strip().split(".")[0]
    for broken in ("no-such-compiler", "'"):
        assert host.host_facts({"CXX": broken}, may_run)["gcc"] == "none"


@pytest.mark.parametrize(
    ("glibc", "gcc", "named"), [("2.40", 14, []), ("2.41", 14, [STACK]), ("2.36", 15, [HEADER])]
)
def test_check_and_doctor_name_them_only_on_such_a_host(
    pretend, tmp_path, capsys, glibc, gcc, named
):
    pretend(glibc, gcc)
    (tmp_path / "requirements.txt").write_text("torch==1.13.1\n")
    (tmp_path / "ops.py").write_text("import torch.utils.cpp_extension as e\ne.load('a', [])\n")
    main(["check", str(tmp_path), "--to", "torch==1.12.1", "--no-run", "--json"])
    said = capsys.readouterr().out
    assert [each for each in (STACK, HEADER) if each in said] == named
    found = [each.id for each in examine_versions({"torch": "1.12.1"}, bundled_knowledge())]
    assert [each for each in (STACK, HEADER) if each in found] == named


def test_doctor_gives_the_tested_workaround():
    knowledge = bundled_knowledge()
    assert "glibc.rtld.execstack=2" in fix_for(knowledge.failures[STACK], knowledge)


def test_doctor_is_silent_once_the_variable_is_set(pretend, monkeypatch):
    pretend("2.41", 14)
    monkeypatch.setenv("GLIBC_TUNABLES", "glibc.rtld.execstack=2")
    assert STACK not in [e.id for e in examine_versions({"torch": "1.12.1"}, bundled_knowledge())]


@pytest.mark.parametrize(
    ("log", "failure", "is_certain", "said"),
    [
        (REFUSED, STACK, True, ""),
        (f"PyTorch version: 2.1.2\n{REFUSED}", STACK, True, ""),  # It may be conda-forge's.
        (f"torch==1.11.0\nLibc version: glibc-2.41\n{REFUSED}", STACK, True, "fails on"),
        (f"torch==1.11.0\nLibc version: glibc-2.35\n{REFUSED}", STACK, False, "glibc 2.35"),
        (f"torch==1.9.0\nGCC version: (Debian 15.2.0-4) 15.2.0\n{UNNAMED}", HEADER, True, "gcc 15"),
    ],
)
def test_explain_goes_by_the_logs_host_and_not_its_own(log, failure, is_certain, said):
    [match] = explain(log).matches
    assert match.id == failure
    assert match.certain == is_certain
    assert said in match.versions_say


def test_the_same_error_in_another_library_is_not_blamed_on_torch():
    assert not explain(REFUSED.replace("libtorch_cpu", "libctranslate2")).matches
    assert not explain(UNNAMED.replace("torch/include/c10/util", "gloo")).matches


@pytest.mark.parametrize(
    ("name", "channel", "build"),
    [
        ("pytorch-2.5.1-cpu_mkl_py310_h61efdf7_107", "https://mirror.example/cf", "107"),
        ("pytorch-1.13.1-cuda112py310he33e0d6_200", "conda-forge", "200"),
        ("pytorch-2.1.2-py3.10_cuda12.1_cudnn8.9.2_0", "pytorch", None),
        ("pytorch-2.3.0-cpu_py310h1ce4368_0", "https://repo.anaconda.com/pkgs/main", None),
        ("pytorch-cpu-2.5.1-cpu_mkl_hc60beec_107", "conda-forge", None),
    ],
)
def test_only_conda_forges_torch_has_a_build_number(tmp_path, name, channel, build):
    (tmp_path / "conda-meta").mkdir()
    (tmp_path / "conda-meta" / f"{name}.json").write_text(f'{{"channel": "{channel}"}}')
    assert survey.conda_forge_build(str(tmp_path)) == build


def test_a_run_expects_what_the_stacks_own_compiler_leads_to(user, tmp_path):
    cases = """
        from torchmatrix_probe import case, known_failure
        known_failure(id="x", title="", kind="", signature="too new", cause="", sources=[])
        @case(fails_on=[{"gcc": ">=98"}], bare=True)
        def test_it(): assert False, "too new"
    """
    for release, code in ((98, 0), (97, 1)):
        user.stack(f"torch: 1.9.0, env: {{CXX: {compiler(tmp_path, release)}}}", cases)
        assert user.run().code == code
