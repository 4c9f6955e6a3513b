"""What people make of a message, other versions' wordings, and versions in a sentence."""

import pytest

from test_explain import BUFFER, SIX, named, of_rank, traceback
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.explain.explain_log import explain
from torchmatrix.explain.fuzzy_match import for_loosened

STRATEGY = "__init__() got an unexpected keyword argument 'evaluation_strategy'"


@pytest.mark.parametrize(
    ("said", "failure"),
    [
        ("Cannot import name 'model_urls' from 'torchvision.models.vgg'", "torchvision-model-urls"),
        ("WEIGHTS ONLY LOAD FAILED", "torch-load-weights-only"),
        ('No module named "torch._six"', "torch-six-removed"),
        ("no module named `torch._six`.", "torch-six-removed"),
        ("torch has no attribute rfft", "torch-rfft-removed"),
        ("Can't import AdamW from transformers", "transformers-adamw"),
        ("cannot import name 'cached_download'", "hub-cached-download"),
        ("rotate() got an unexpected argument 'resample'", "transforms-resample-fillcolor"),
        ("RuntimeError: stft requires the return_complex param...", "stft-return-complex"),
        ("a serious vulnerability issue in `torch.load`, even", "transformers-bin-needs-torch-2-6"),
        (of_rank(0, BUFFER.partition(": [")[0]), "ddp-buffer-inplace"),
    ],
)
def test_a_retyped_message_is_possible_and_says_why(said, failure):
    [match] = explain(f"Hello\n{said}").matches
    assert match.id == failure
    assert match.certain is False
    assert match.line == 2
    assert "retyped" in match.other_causes[0]


@pytest.mark.parametrize(
    "log",
    [
        "module numpy has no attribute bool8",
        "module 'my.torch' has no attribute 'rfft'",
        "No module named torch._sixty",
        "partially initialized module torch has no attribute fx",
        "Cannot import name 'AdamW' from 'torch.optim'",
        traceback("ImportError: cannot import name 'AdamW'", source="from mine import a, AdamW"),
        "list object has no attribute keys",
        BUFFER.partition(": [")[0],
        "UserWarning: torch.lstsq is deprecated in favor of torch.linalg.lstsq and will be removed",
        "# module numpy has no attribute bool\n"
        + traceback("AttributeError: module 'numpy' has no attribute 'bool'"),
    ],
)
def test_a_loose_reading_keeps_names_whole_and_heeds_the_traceback(log):
    assert named(log) == []


def test_a_traceback_that_is_cut_off_refutes_nothing():
    title = "ModuleNotFoundError: No module named 'numpy._core'"
    assert named(f"# {title}\n{traceback('')}") == [("numpy2-pickle-on-numpy1", False)]
    assert named(f"# {title}\n{traceback(title)}") == []


def test_every_pattern_can_be_read_loosely():
    for failure in bundled_knowledge().failures.values():
        for pattern in (failure.signature, *failure.wordings, *failure.fragments, *failure.unless):
            assert not for_loosened(pattern).search("error: it failed "), failure.id


@pytest.mark.parametrize(
    ("error", "failure"),
    [
        ("ImportError: cannot import name '_six' from 'torch'", "torch-six-removed"),
        ("a.py: error: unrecognized arguments: --a 1 --local-rank=0", "launch-local-rank-dash"),
        (
            "a.cpp:1:2: error: no viable conversion from 'const DeprecatedTypeProperties' to "
            "'c10::ScalarType'",
            "extension-dispatch-tensor-type",
        ),
    ],
)
def test_another_wording_is_as_good_as_the_signature(error, failure):
    assert named(error) == [(failure, True)]


def test_a_removed_argument_is_certain_only_in_the_librarys_own_class():
    def certainties(log):
        return [certain for _, certain in named(log)]

    assert certainties(f"TypeError: TrainingArguments.{STRATEGY}") == [True]
    assert certainties(f"TypeError: MyTrainingArguments.{STRATEGY}") == [False]
    assert certainties(f"TypeError: {STRATEGY}") == [False]
    assert certainties(f"TypeError: Evaluator.{STRATEGY}") == []
    assert certainties(traceback(f"TypeError: {STRATEGY}")) == []
    assert certainties(f"transformers==3.1.0\nTypeError: {STRATEGY}") == []


@pytest.mark.parametrize(
    ("sentence", "versions"),
    [
        ("I use torch 1.9 and Python 3.8.", {"torch": "1.9", "python": "3.8"}),
        ("My PyTorch version is `2.1.0`, with CUDA 12.2", {"torch": "2.1.0"}),
        ("It works with torch 1.9 but fails with torch 2.1", {"torch": "2.1"}),
        ("I use torch 1.9\nPyTorch version: 2.1.0", {"torch": "2.1.0"}),
        ("I use torch 1.9. We run torch 2.1.", {}),
        ("I have tried torch 1.9. You should use torch 1.8. I use torch 2.0+", {}),
    ],
)
def test_versions_in_a_sentence(sentence, versions):
    answer = explain(sentence)
    assert answer.versions == versions
    assert answer.conflicts == []


def test_a_version_in_a_sentence_casts_doubt_and_rules_nothing_out():
    assert named(f"I use torch 1.9.0\n{traceback(SIX)}") == [("torch-six-removed", False)]
    assert named(f"I use torch 2.14.0\n{traceback(BUFFER)}") == [("ddp-buffer-inplace", False)]
