"""A known failure is shown only where the code fits it."""

import pytest

from test_uses_scanning import write
from torchmatrix.check.uses.comparison import compare
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.project.code.scanning import scan
from torchmatrix.uses.fitting import CodeSearch
from torchmatrix.uses.indexed import Releases
from torchmatrix.uses.triggers import is_triggered
from torchmatrix_probe.records.reading import RecordError, records_in

# Every name below exists on these, so that it is the record that decides and not the lookup.
VERSIONS = {"torch": "2.4.1", "torchvision": "0.19.1", "transformers": "4.44.2"}
PRELUDE = "import torch, torchvision, transformers\n"
LAUNCH = "python -m torch.distributed.launch \\\n  {} main.py"
PARSER = "parser.add_argument('--local_rank'{})"
MODEL = "class M(transformers.PreTrainedModel{}):\n    {}"
GENERATES = "def prepare_inputs_for_generation(self): pass"


def sites(folder, failure, files):
    found, knowledge = scan(write(folder, files)), bundled_knowledge()
    side = compare(found, None, Releases(VERSIONS), knowledge).candidate
    trigger = is_triggered(knowledge.failures[failure], found, side, CodeSearch(found))
    return trigger.sites if trigger else []


@pytest.mark.parametrize(
    ("failure", "code", "expected"),
    [
        ("torch-load-weights-only", "torch.load(f)", "review"),
        ("torch-load-weights-only", "torch.serialization.load(f)", "review"),
        ("torch-load-weights-only", "torch.load(f, weights_only=True)", None),
        ("torch-load-weights-only", "torch.load(f)\ntorch.serialization.add_safe_globals(x)", None),
        ("torch-load-weights-only", "torch.load(f)\n# add_safe_globals(x)", "review"),
        ("torch-load-weights-only", "json.load(f); torch.jit.load(f)", None),
        ("torch-load-legacy-format", "torch.load(f)", None),
        ("lr-scheduler-verbose", "torch.optim.lr_scheduler.StepLR(o, verbose=1)", "break"),
        ("lr-scheduler-verbose", "torch.optim.lr_scheduler.StepLR(*all)", None),
        ("stft-return-complex", "torch.stft(x, 4)", "break"),
        ("stft-return-complex", "torch.stft(x, 4, **options)", "review"),
        ("stft-return-complex", "try: torch.stft(x, 4)\nexcept RuntimeError: pass", None),
        ("stft-return-complex", "if torch.__version__ < '2': torch.stft(x, 4)", None),
        ("stft-return-complex", "def f(x: torch.Tensor): x.stft(4)", "break"),
        ("stft-return-complex", "def f(x): x.stft(4)", None),
        ("floor-divide-negatives", "-a // b", None),
        ("floor-divide-negatives", "(torch.arange(4) - 2) // b", "review"),
        ("jit-script-removed", "try: import fvcore.nn\nexcept ImportError: pass", "break"),
        ("jit-script-removed", "torch.jit.script = id\nimport fvcore.nn", None),
        ("torchvision-functional-tensor", "try: import basicsr\nexcept ImportError: pass", None),
        ("torchvision-functional-tensor", "try: import basicsr\nexcept: pass\nbasicsr.f", "break"),
        ("version-gate-two-digit-minor", "print(torch.__version__)", None),
        ("detectron2-np-bool", "import numpy\nnumpy.float", None),
        ("transformers5-clip-text-model-keys", "transformers.BertPreTrainedModel(c)", None),
        (
            "transformers5-dtype-auto",
            "transformers.AutoModelForCausalLM.from_pretrained(n)",
            "review",
        ),
        ("transformers5-dtype-auto", "transformers.AutoTokenizer.from_pretrained(n)", None),
        ("generation-mixin-not-inherited", MODEL.format("", GENERATES), "review"),
        ("generation-mixin-not-inherited", MODEL.format(", GenerationMixin", GENERATES), None),
        ("generation-mixin-not-inherited", MODEL.format("", "pass"), None),
        (
            "generation-mixin-not-inherited",
            MODEL.format("", f"pass\nclass N(M):\n {GENERATES}"),
            None,
        ),
        (
            "transformers5-tied-weights-list",
            MODEL.format("", "_tied_weights_keys = ['a']"),
            "break",
        ),
        ("transformers5-tied-weights-list", MODEL.format("", "_tied_weights_keys = {}"), None),
        ("extension-cpp-standard", "torch.utils.cpp_extension.load(f='-std=c++14')", "break"),
        ("extension-cpp-standard", "torch.utils.cpp_extension.load(f='-std=c++17')", None),
    ],
)
def test_the_code_itself_must_fit(tmp_path, failure, code, expected):
    found = sites(tmp_path, failure, {"main.py": PRELUDE + code})
    assert ["break" if it.certain else "review" for it in found] == [*filter(None, [expected])]


def test_every_call_is_listed_with_its_columns(tmp_path):
    code = "import torch\ntorch.load(a), torch.load(b)\ntorch.load(c, weights_only=False)"
    found = sites(tmp_path, "torch-load-weights-only", {"a.py": code, "b.py": code})
    assert [(it.location.file, it.location.line, it.location.column) for it in found] == [
        *[("a.py", 2, 1), ("a.py", 2, 16), ("b.py", 2, 1), ("b.py", 2, 16)]
    ]


@pytest.mark.parametrize(
    ("option", "spelling", "expected"),
    [("", "", ["main.py"]), ("--use_env", "", []), ("", ", '--local-rank'", [])],
)
def test_the_launcher_is_blamed_at_the_parser_that_refuses_it(tmp_path, option, spelling, expected):
    files = {"run.sh": LAUNCH.format(option), "main.py": PARSER.format(spelling)}
    found = sites(tmp_path, "launch-local-rank-dash", files)
    assert [it.location.file for it in found] == expected


def test_an_extension_is_blamed_in_its_own_source(tmp_path):
    files = {
        "setup.py": "from torch.utils.cpp_extension import CUDAExtension\nCUDAExtension()",
        "old.cu": "// AT_DISPATCH_ALL(x.type(), 1)\nAT_DISPATCH_ALL(x.type(), 1)",
        "new.cu": "AT_DISPATCH_ALL(x.scalar_type(), 1)",
    }
    found = sites(tmp_path, "extension-dispatch-tensor-type", files)
    assert [str(it.location) for it in found] == ["old.cu:2"]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("weights_only", "PLACE is one of keyword"),
        ("at call: x", "'at' goes with"),
        ("on torch call: x", "not a pin"),
        ("call: (", "not a regular expression"),
    ],
)
def test_a_faulty_condition_is_refused_with_its_place(tmp_path, text, said):
    record = f"id='a', title='', kind='', signature='s', cause='', sources=[], when=[{text!r}]"
    write(tmp_path, {"test_a.py": f"known_failure({record})"})
    with pytest.raises(RecordError, match=rf"test_a\.py:1: .*{said}"):
        records_in(tmp_path / "test_a.py", tmp_path)
