"""What `explain` says of a log. The logs are written here, or are the published run's."""

import io
import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from torchmatrix.cli import main
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.explain.explain_log import explain
from torchmatrix.explain.matching import for_squeezed
from torchmatrix_probe.records.reading import RecordError, read_directory
from user import CHECKOUT

SITE = "/venv/lib/python3.9/site-packages"
SIX = "ModuleNotFoundError: No module named 'torch._six'"
INPLACE = (
    "RuntimeError: one of the variables needed for gradient computation has been modified by an "
    "inplace operation: {} is at version {}; expected version {} instead."
)
BUFFER = INPLACE.format("[torch.cuda.LongTensor [1, 10]]", 3, 2)
REFUSED = "_pickle.UnpicklingError: Weights only load failed.\n\nWeightsUnpickler error: {}"
RESET = "RuntimeError: [gloo/transport/tcp/pair.cc:534] Connection closed by peer [10.0.0.2]:4021"
LAUNCHER = "torch.distributed.elastic.multiprocessing.errors.ChildFailedError:\n=====\nx.py FAILED"
GUESS = "[W ProcessGroupNCCL.cpp:1569] Rank 0 using best-guess GPU 0 to perform barrier as devices"


def traceback(error, file="train.py", source="run()"):
    return (
        "Traceback (most recent call last):\n"
        f'  File "{file}", line 7, in main\n    {source}\n{error}\n'
    )


def of_rank(rank, text):
    return "".join(f"[rank{rank}]: {line}" for line in text.splitlines(keepends=True))


def named(log):
    """The catalogue's failures among the matches."""
    known = bundled_knowledge().failures
    return [(match.id, match.certain) for match in explain(log).matches if match.id in known]


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        return main(["explain", *arguments]), *capsys.readouterr()

    return run


def test_every_published_traceback_is_named_as_its_own_failure_alone():
    knowledge = bundled_knowledge()
    failures = {case.id: case.failure for case in knowledge.cases}
    cells = {
        cell.detail: failures[cell.id.partition("@")[0]]
        for stack in knowledge.run.stacks
        for cell in stack.cases
        if cell.verdict == "known failure" and cell.detail
    }
    # Publishing cut the message out of a few.
    whole = {detail: failure for detail, failure in cells.items() if failure.matches(detail)}
    assert len({failure.id for failure in whole.values()}) >= 100
    for detail, failure in whole.items():
        assert [(m.id, m.is_root_cause) for m in explain(detail).matches] == [(failure.id, True)]


def test_every_record_can_be_read_against_a_log():
    for failure in bundled_knowledge().failures.values():
        fields = ("wordings", "context", "unless", "confirmed_by", "stall_signs")
        for pattern in (failure.signature, *(p for name in fields for p in getattr(failure, name))):
            assert not for_squeezed(pattern).search(""), failure.id
        if failure.confirmed_by or failure.possible_alone or failure.stall_signs:
            assert failure.other_causes, failure.id


def test_a_path_in_a_pattern_matches_with_either_slash_or_none():
    assert all(map(for_squeezed("THC/THC").search, ["THC/THC", "THC\\THC", "THCTHC"]))


def test_a_wrong_pattern_in_a_record_gets_its_place(tmp_path):
    fields = "id='x', title='', kind='', signature='x', cause='', sources=[], context=['(']"
    (tmp_path / "test_x.py").write_text(f"known_failure({fields})\n")
    with pytest.raises(RecordError, match=r"test_x\.py:1: pattern in context is not a regular"):
        read_directory(tmp_path)


@pytest.mark.parametrize(
    "log",
    [
        traceback(INPLACE.format("[torch.FloatTensor [3]], which is output 0 of Exp,", 1, 0)),
        traceback(INPLACE.format("[torch.FloatTensor [3]]", 1, 0)),
        of_rank(0, traceback(INPLACE.format("[torch.LongTensor [2, 5]]", 1, 0))),
        traceback(INPLACE.format("[torch.cuda.FloatTensor [1, 512, 4, 4]]", 2, 1)),
        traceback("AttributeError: 'list' object has no attribute 'keys'"),
        "TypeError: argument of type 'NoneType' is not iterable",
        traceback("NameError: name 'torch' is not defined"),
        traceback("ModuleNotFoundError: No module named 'six'"),
        traceback("AttributeError: 'DistributedDataParallel' object has no attribute 'generate'"),
        traceback(
            "TypeError: SFTTrainer.__init__() got an unexpected keyword argument 'tokenizer'"
        ),
        traceback("TypeError: __init__() got an unexpected keyword argument 'verbose'"),
        traceback("AttributeError: _ARRAY_API not found", f"{SITE}/cv2/__init__.py"),
        traceback("KeyError: 1", source='raise OSError("Weights only load failed")'),
        "KeyError   Traceback (most recent call last)\nCell In[1], line 2\n"
        '      1 say("Weights only load failed")\n----> 2 {}[1]\nKeyError: 1',
        # The title alone would be possible, but the traceback shows where it really happened.
        "# RuntimeError: Tensor.item() cannot be called on meta tensors\n"
        + traceback("RuntimeError: Tensor.item() cannot be called on meta tensors"),
        GUESS + "\n" + traceback("RuntimeError: CUDA out of memory."),
        GUESS + "\n" + "step 5 loss 0.3\n" * 30,
        traceback("AttributeError: partially initialized module 'torch' has no attribute 'fx'"),
        traceback("ImportError: cannot import name 'container_abcs' from 'mine'"),
    ],
)
def test_a_near_miss_is_not_known(log):
    assert named(log) == []


def test_a_message_with_several_causes_is_possible_until_the_log_tells():
    for log, cause in ((BUFFER, "GAN"), (REFUSED.format("Unsupported operand 118"), "Git LFS")):
        [match] = explain(traceback(log)).matches
        assert match.certain is False
        assert (cause in match.other_causes[0]) is True
    [match] = explain(traceback(REFUSED.format("Unsupported global: GLOBAL a.B"))).matches
    assert match.id == "torch-load-weights-only"
    assert match.certain is True
    assert match.other_causes == ()


def test_context_may_be_a_windows_path_and_may_follow_the_message():
    frame = '  File "C:\\env\\torch\\utils\\tensorboard\\writer.py", line 5, in <module>\n'
    error = "ModuleNotFoundError: No module named 'six'\n"
    assert named(frame + error) == named(error + frame) == [("tensorboard-six", True)]


def test_the_root_cause_leads_whatever_was_printed_first():
    peer, culprit = of_rank(0, traceback(RESET)), of_rank(1, traceback(BUFFER))
    mixed = zip(peer.splitlines(True), culprit.splitlines(True), strict=True)
    cleanup = "Exception ignored in: <function __del__>\n" + traceback("OSError: closed")
    answer = explain("".join(map("".join, mixed)) + of_rank(1, cleanup) + traceback(LAUNCHER))
    root = answer.root_cause
    assert root.rank == 1
    assert root.line == 8
    assert root.failure == "ddp-buffer-inplace"
    assert [error.is_consequence for error in answer.errors] == [True, False, True, True]
    assert answer.stall is None


def test_a_wrapper_gives_way_to_the_exception_that_it_was_raised_from():
    link = "\nThe above exception was the direct cause of the following exception:\n\n"
    answer = explain(traceback(SIX) + link + traceback("RuntimeError: Failed to import it"))
    assert answer.root_cause.text == SIX
    assert answer.root_cause.failure == "torch-six-removed"


def test_a_compilers_error_leads_and_not_pips():
    answer = explain(
        "  a.cu:3:1: error: 'x' was not declared\n"
        "  b.cu:5:10: fatal error: THC/THC.h: No such file or directory\n"
        + traceback("RuntimeError: Error compiling objects for extension")
        + "error: subprocess-exited-with-error\n"
    )
    assert answer.root_cause.line == 1
    assert answer.root_cause.failure == "extension-thc-header"


def test_a_known_warning_does_not_explain_an_unknown_error(command):
    warning = "x.py:20: UserWarning: Failed to initialize NumPy: _ARRAY_API not found "
    log = f"{warning}(tensor_numpy.cpp:84)\n" + traceback("RuntimeError: CUDA out of memory.")
    _, out, _ = command(stdin=log.encode())
    assert re.search(r"(?s)CUDA out of memory.*Not known.*elsewhere in the log.*numpy2-abi", out)


def test_a_whole_issue_gives_every_failure_and_keeps_the_unknown_ones():
    gone = "ImportError: cannot import name '_new_empty_tensor' from 'torchvision.ops'"
    errors = (gone, "KeyError: 'boxes'", BUFFER)
    answer = explain("".join(f"Then:\n```\n{traceback(error)}```\n" for error in errors))
    assert [error.failure for error in answer.errors] == [
        *("torchvision-new-empty-tensor", None, "ddp-buffer-inplace")
    ]


@pytest.mark.parametrize(
    "stated",
    [
        "PyTorch version: 1.9.0+cu111\nIs debug build: False",
        "- PyTorch version (GPU?): 1.9.0+cu111 (True)",
        "numpy==1.21.0\ntorch==1.9.0+cu111",
        "[pip3] torch==1.9.0+cu111",
        "Package    Version\ntorch      1.9.0+cu111",
        "CUDA used to build PyTorch: 11.1\n[conda] pytorch    1.9.0    py3.9_cuda11.1    pytorch",
        "Successfully installed a-1.0 torch-1.9.0+cu111",
    ],
)
def test_versions_are_read_as_tools_print_them(stated):
    hearsay = "Try pip install torch==2.0.1\nCUDA Version: 12.2\ntorch>=1.7\n"
    answer = explain(f"{hearsay}{stated}\n" + traceback(BUFFER, f"{SITE}/a.py"))
    assert answer.versions.items() >= {"torch": "1.9.0", "cuda": "11.1", "python": "3.9"}.items()
    assert answer.conflicts == []


def test_versions_narrow_the_answer():
    [match] = explain("torch==1.9.0\ntransformers==4.8.2\n" + traceback(BUFFER)).matches
    assert match.versions_say.startswith("It fails on the log's torch 1.9.0, transformers 4.8.2")
    fixed = explain("torch==2.14.0\n" + traceback(BUFFER))
    assert fixed.matches == []
    assert fixed.ruled_out[0].id == "ddp-buffer-inplace"
    assert fixed.ruled_out[0].other_causes
    # The message leaves no doubt, so it is the version that is suspect.
    assert named("torch==1.9.0\n" + traceback(SIX)) == [("torch-six-removed", False)]


def test_the_nearest_pins_are_a_stack_on_which_it_passed():
    stacks = {stack.name: stack for stack in bundled_knowledge().run.stacks}
    green = explain("torch==2.1.0\n" + traceback(SIX)).matches[0].nearest_green
    verdicts = {cell.id: cell.verdict for cell in stacks[green.stack].cases}
    # The only healthy stack with torch 1.13 is from conda-forge, which pip cannot install.
    assert green.pins["torch"][:4] == "1.12"
    assert verdicts["torch-six-removed"] == "pass"


def test_a_vendors_patch_is_not_excluded_or_cured_by_versions():
    log = "torch==1.10.2\n" + traceback(
        "RuntimeError: \nundefined value has_torch_function_variadic:\n/torch/utils/smdebug.py"
    )
    [match] = explain(log).matches
    assert match.certain is True
    assert match.nearest_green is None
    assert not any(remedy.tested for remedy in match.workarounds)


@pytest.mark.parametrize(
    ("log", "said"),
    [
        ("PyTorch version: 1.8.0\n[pip3] torch==2.1.0", r"1\.8\.0 \(line 1\) and as 2\.1\.0"),
        (f'Python version: 3.11.4\nFile "{SITE}/a.py"', r"python is given as 3\.11\.4"),
        ("torch==1.9.0\ntorchvision==0.15.2", r"needs torch==2\.0\.1, not 1\.9\.0"),
        ("CUDA compiler    CUDA 11.1\nPyTorch    1.9.0+cu102 @/a", r"CUDA 11\.1.*CUDA 10\.2"),
        ("torch==2.1.0+cu118\ntorchvision==0.16.0+cu121", r"torchvision was .* 12\.1.*CUDA 11\.8"),
    ],
)
def test_versions_are_checked_against_each_other(log, said):
    assert re.search(said, *explain(log).conflicts)


def test_a_killed_rank_leads_among_hundreds_that_wait():
    waiting = "".join(of_rank(rank, traceback(RESET)) for rank in range(600))
    answer = explain(
        f"{waiting}failed (exitcode: -9) local_rank: 5 (pid: 1)\n{traceback(LAUNCHER)}"
    )
    assert answer.root_cause.rank == 5
    assert answer.matches == []
    assert bool(answer.stall) is True


def test_an_error_that_the_job_survived_does_not_hide_its_death_or_stall():
    log = "world_size=2\n" + traceback(SIX) + "step\n" * 1001
    killed = explain(log + "Killed\n")
    assert killed.root_cause.text == "Killed"
    assert killed.matches[0].is_root_cause is False
    assert explain(log).stall
    warning = "Disabling PyTorch because PyTorch >= 2.1 is required\n"
    assert explain(of_rank(0, warning + "step\n" * 20)).stall


def test_a_stall_gets_advice_and_never_exit_0(command):
    code, out, _ = command(stdin=b"[rank0]: step 1 loss 0.3\n")
    assert code == 3
    assert out.startswith("Not known") is True
    assert ("PYTHONFAULTHANDLER=1" in out) is True
    answer = explain(GUESS)
    assert named(GUESS) == [("barrier-before-device", False)]
    assert bool(answer.stall) is True


def test_the_json_has_the_promised_keys(command):
    code, out, _ = command("-", "--json", stdin=traceback(BUFFER).encode())
    [match] = json.loads(out)["matches"]
    assert code == 1
    assert match["id"] == "ddp-buffer-inplace"
    assert match["certain"] is False
    assert "broadcast_buffers=False" in str([w for w in match["workarounds"] if w["tested"]])
    assert all(match[key] for key in ("title", "cause", "affected", "nearest_green"))


def test_what_is_quoted_holds_no_credential_and_no_control_code(command):
    log = traceback("OSError: \x1b]0;title\x07\x9b2J https://me:hunter22@example.org/a\x07")
    _, out, _ = command(stdin=log.encode())
    assert "example.org" in out
    assert not re.search("hunter22|[\x1b\x07\x9b]", out)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b" \n", "is empty"),
        (b"\x1f\x8b\x08", "archive"),
        (b"\x80\x02\x8a\n", "checkpoint"),
        (b"\x89PNG", "not text"),
        (None, "No such"),
    ],
)
def test_what_is_no_log_is_bad_input(command, content, said):
    if content:
        Path("a.log").write_bytes(content)
    code, out, err = command("a.log")
    assert code == 2
    assert out == ""
    assert ("a.log" in err) is True
    assert (said in err) is True


def test_the_manuals_commands_print_what_it_shows(command):
    page = (CHECKOUT / "docs/explain.md").read_text()
    blocks = re.findall(r"```text\n(.*?)```", page, re.S)
    for log, shown in zip(blocks[::2], blocks[1::2], strict=True):
        out = command(stdin=log.encode())[1]
        assert [part for part in shown.split("...\n") if part not in out] == []
    Path("train.log").write_text(log)
    lines = "".join(re.findall(r"```sh\n(.*?)```", page, re.S))
    typed = re.findall(r"(\| )?torchmatrix explain(.*)", lines)
    answers = [command(*shlex.split(rest, True), stdin=log.encode()) for _, rest in typed]
    assert [code for code, _, _ in answers] == [1, 1, 1]
