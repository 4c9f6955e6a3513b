"""Projects that break in ways which are easy to miss, and their healthy twins."""

import pytest

from test_check_instantly import check  # noqa: F401

TORCH = "torch==2.1.2"
BOTH = f"{TORCH} transformers==4.36.2"
NEW_TORCH = "torch==2.16.0"
NEW_BOTH = f"{NEW_TORCH} transformers==5.27.1"
PEFT = "git+https://github.com/huggingface/peft.git"
INT8 = "from peft import prepare_model_for_int8_training"
INT8_GONE = "name-gone[peft.prepare_model_for_int8_training]"
ARGUMENTS = "from transformers import HfArgumentParser, Trainer, TrainingArguments\n"
OPTIONS = ARGUMENTS + "options = dict(output_dir='o', evaluation_strategy='no')\n"
LOSS = ARGUMENTS + "class Own(Trainer):\n def compute_loss(self, model, inputs, {}): pass"
PAST = ARGUMENTS + "class Own(Trainer):\n def f(self): self.args.past_index\n"
LOAD = "import transformers\ntransformers.{}.from_pretrained('m', {})"
MOCK = "import importlib, torch\nfrom unittest import mock\n"
PIPELINE = "from transformers import pipeline\npipeline({})"
TOKENIZER = "from transformers import AutoTokenizer\nAutoTokenizer.from_pretrained('m')."
EIGHT_BITS = "keyword-gone[transformers.PreTrainedModel.from_pretrained:load_in_8bit]"
FILLED = """\
import transformers
def load(is_small, **options):
    if is_small: {}
    return transformers.AutoModel.from_pretrained("m", **options)
"""
PATCHED = """\
from transformers.models.llama import modeling_llama
def forward(self, states): return self.{}
modeling_llama.LlamaAttention.forward = forward
"""
GENERATES = """\
import transformers
class Own(transformers.LlamaForCausalLM):
    def forward(self, input_ids, {}): pass
Own(config).generate(prompt)
"""
LAUNCHED = """\
import argparse, torch.distributed.launch
torch.distributed.launch.main()
MAJOR = int(torch.__version__.split(".")[0])
if MAJOR == {}:
    argparse.ArgumentParser().add_argument("--local_rank")
"""

# The pins, the code, the move, and each finding's id with whether it is a break.
PROJECTS = {
    "unlisted": (BOTH, INT8, NEW_BOTH, {INT8_GONE: False}),
    "from its main branch": (f"{BOTH} {PEFT}", INT8, NEW_BOTH, {INT8_GONE: False}),
    "from an old revision": (f"{BOTH} {PEFT}@v0.3.0", INT8, NEW_BOTH, {}),
    "unpinned": (
        f"{TORCH} datasets",
        "from datasets import load_metric",
        NEW_TORCH,
        {"name-gone[datasets.load_metric]": False},
    ),
    "held by a range": (f"{TORCH} datasets<3", "from datasets import load_metric", NEW_TORCH, {}),
    "newer than any measured": (
        f"{TORCH} numpy",
        "import numpy\nnumpy.in1d",
        NEW_TORCH,
        {"name-gone[numpy.in1d]": False},
    ),
    "torchaudio unlisted": (
        TORCH,
        "import torchaudio\ntorchaudio.info('a.wav')",
        "torch==2.9.1",
        {"torchaudio-io-removed": True},
    ),
    "a dependency's unpinned dependency": (
        "torch==1.9.1 pytorch-lightning==1.4.2",
        "import pytorch_lightning",
        NEW_TORCH,
        {"import-fails[pytorch_lightning]": False},
    ),
    "gone from every Python that fits": (
        "torch==1.9.1",
        "import inspect, torch\ninspect.getargspec",
        NEW_TORCH,
        {"name-gone[inspect.getargspec]": True},
    ),
    "keywords in a dict": (
        BOTH,
        OPTIONS + "TrainingArguments(**options)",
        NEW_BOTH,
        {"evaluation-strategy-renamed": True},
    ),
    "a key that is taken out": (
        BOTH,
        OPTIONS + "options.pop('evaluation_strategy')\nTrainingArguments(**options)",
        NEW_BOTH,
        {},
    ),
    "__import__": (
        "torch==1.9.1",
        "__import__('torch')._six",
        NEW_TORCH,
        {"torch-six-removed": True},
    ),
    "through an Auto class": (
        BOTH,
        LOAD.format("AutoModel", "load_in_8bit=True"),
        NEW_BOTH,
        {"keyword-gone[transformers.PreTrainedModel.from_pretrained:load_in_8bit]": False},
    ),
    "keywords that are still taken": (
        "torch transformers",
        LOAD.format("AutoModel", "device_map='auto', trust_remote_code=True, num_labels=2"),
        NEW_BOTH,
        {},
    ),
    "a keyword that is handed on": (
        "torch transformers peft",
        "import peft\npeft.PeftModel.from_pretrained(model, 'm', device_map='auto')",
        NEW_BOTH,
        {},
    ),
    "no current release": (
        "torch transformers",
        LOAD.format("BertModel", "load_in_8bit=True"),
        NEW_BOTH,
        {"keyword-gone[transformers.PreTrainedModel.from_pretrained:load_in_8bit]": False},
    ),
    "an old override": (
        BOTH,
        LOSS.format("return_outputs=False"),
        NEW_BOTH,
        {"override-changed[transformers.Trainer.compute_loss]": False},
    ),
    "an override that takes anything": (BOTH, LOSS.format("**others"), NEW_BOTH, {}),
    "a hook that is gone": (
        f"{TORCH} pytorch-lightning==1.9.5",
        "import pytorch_lightning as pl\nclass Own(pl.LightningModule):\n"
        " def training_step(self, batch, index): pass\n def test_epoch_end(self, outputs): pass",
        "pytorch-lightning==2.4.0",
        {"override-changed[pytorch_lightning.LightningModule.test_epoch_end]": False},
    ),
    "parsed arguments": (
        BOTH,
        ARGUMENTS + "parser = HfArgumentParser((dict, TrainingArguments))\n"
        "_, training = parser.parse_args_into_dataclasses()\ntraining.overwrite_output_dir",
        NEW_BOTH,
        {"name-gone[transformers.TrainingArguments.overwrite_output_dir]": True},
    ),
    "a Trainer's args": (
        BOTH,
        PAST,
        NEW_BOTH,
        {"name-gone[transformers.TrainingArguments.past_index]": True},
    ),
    "an argument that the project adds": (
        BOTH,
        PAST + "class More(TrainingArguments):\n past_index: int = -1",
        NEW_BOTH,
        {},
    ),
    "a branch that runs": (
        "torch==1.9.1",
        LAUNCHED.format(2),
        NEW_TORCH,
        {"launch-local-rank-dash": True},
    ),
    "a branch that does not run": ("torch==1.9.1", LAUNCHED.format(1), NEW_TORCH, {}),
    **{
        code: ("torch==1.9.1", MOCK + code, NEW_TORCH, {"torch-six-removed": True})
        for code in (
            "mock.patch('torch._six.inf')",
            "@mock.patch('torch._six.inf', 1)\ndef test(): pass",
            "mock.patch.object(torch, '_six')",
            "def test(mocker): mocker.patch('torch._six.inf')",
            "def test(monkeypatch): monkeypatch.setattr('torch._six.inf', 1)",
            "NAME = 'torch._six'\ndef load(): importlib.import_module(NAME)",
            "NAME = '_six'\ngetattr(torch, NAME)",
        )
    },
    **{
        code: ("torch==1.9.1", MOCK + code, NEW_TORCH, {})
        for code in (
            "mock.patch('torch.cuda.is_available')",
            "mock.patch('torch._six', create=True)",
            "mock.patch('own.helpers.torch')",
            "NAME = 'torch._six'\nNAME = choose()\nimportlib.import_module(NAME)",
            "NAME = 'torch._six'\ndef load(NAME): importlib.import_module(NAME)",
        )
    },
    "a task that is gone": (
        BOTH,
        PIPELINE.format("'summarization'"),
        NEW_BOTH,
        {"name-gone[transformers.SummarizationPipeline]": True},
    ),
    "a task with its languages": (
        BOTH,
        PIPELINE.format("model='m', task='translation_en_to_fr'"),
        NEW_BOTH,
        {"name-gone[transformers.TranslationPipeline]": True},
    ),
    "a task that stays": (BOTH, PIPELINE.format("'fill-mask'"), NEW_BOTH, {}),
    "a private token": (
        BOTH,
        TOKENIZER + "_pad_token",
        NEW_BOTH,
        {"name-gone[transformers.PreTrainedTokenizerFast._pad_token]": True},
    ),
    "a public token": (BOTH, TOKENIZER + "pad_token", NEW_BOTH, {}),
    "a patched method": (
        BOTH,
        PATCHED.format("num_heads"),
        NEW_BOTH,
        {"name-gone[transformers.models.llama.modeling_llama.LlamaAttention.num_heads]": True},
    ),
    "a patched method that fits": (BOTH, PATCHED.format("head_dim"), NEW_BOTH, {}),
    **{
        code: (BOTH, FILLED.format(code), NEW_BOTH, {EIGHT_BITS: False} if is_passed else {})
        for code, is_passed in (
            ("options['load_in_8bit'] = True", True),
            ("options.update(dict(load_in_8bit=True))", True),
            ("options['device_map'] = 'auto'", False),
            ("options['load_in_8bit'] = True; options.pop('load_in_8bit')", False),
        )
    },
    **{
        f"training beside accelerate{pin}": (
            f"{BOTH} accelerate{pin}",
            ARGUMENTS + "TrainingArguments('o')",
            NEW_BOTH,
            {"demand-fails[accelerate]": True} if is_old else {},
        )
        for pin, is_old in (("==0.25.0", True), ("==1.1.0", False), (">=0.21", False), ("", False))
    },
    "a forward that generate cannot call": (
        BOTH,
        GENERATES.format("past_key_values=None"),
        NEW_BOTH,
        {"override-changed[transformers.PreTrainedModel.forward]": False},
    ),
    "a forward that takes anything": (BOTH, GENERATES.format("**others"), NEW_BOTH, {}),
    "an option of forward": (
        BOTH,
        "import transformers\ntransformers.LlamaModel(config).forward(x, output_attentions=True)",
        NEW_BOTH,
        {},
    ),
    "an option of make_grid": (
        "torch torchvision",
        "import torchvision\ntorchvision.utils.save_image(images, 'a.png', nrow=2)",
        NEW_TORCH,
        {},
    ),
}


@pytest.mark.parametrize("name", PROJECTS)
def test_it_gets_these_findings(check, name):  # noqa: F811
    pins, code, move, wanted = PROJECTS[name]
    answer = check(pins, code, "--to", *move.split())
    assert {it["id"]: it["certain"] for it in answer.json["breaks"]} == wanted
    assert (answer.code == 0) == (not wanted), answer


@pytest.mark.parametrize(("torch", "code"), [("1.13.1", 0), ("2.16.0", 3)])
def test_a_pin_that_uses_torchs_private_names_is_left_behind(check, torch, code):  # noqa: F811
    answer = check("torch==1.12.1 deepspeed==0.7.0", "import deepspeed", "--to", f"torch=={torch}")
    assert answer.code == code, answer


@pytest.mark.parametrize("pins", ["torch==1.9.1 timm==0.4.12", "torch==1.7.1 timm==0.3.2"])
def test_an_old_dependency_gets_advice_about_itself(check, pins):  # noqa: F811
    [found] = check(pins, "import timm", "--to", NEW_TORCH).json["breaks"]
    assert found["advice"][0].startswith("Upgrade timm")
