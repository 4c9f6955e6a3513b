"""Code that builds on transformers' classes, and its healthy twins."""

import pytest

from test_check_hidden_breaks import BOTH, NEW_BOTH, TORCH
from test_check_instantly import check  # noqa: F401

OLD = f"{TORCH} transformers==4.28.1"
POST_INIT = "transformers5-all-tied-weights-keys"
MODEL = """\
import transformers
class Own(transformers.{}):
    def __init__(self, config):
        super().__init__(config)
        self.{}()
    def forward(self): pass
"""
LOADED = "Own.from_pretrained('m')"
TOKENIZER = """\
from transformers.tokenization_utils import PreTrainedTokenizer
class Own(PreTrainedTokenizer):
    def __init__(self, file):
        {}
    @property
    def vocab_size(self): return len(self.words)
    def get_vocab(self): return dict.fromkeys(range(self.vocab_size))
"""
LATE = "super().__init__()\n        self.words = []"
EARLY = "self.words = []\n        super().__init__()"
GENERATES = """\
import transformers
@documented("A model.")
class Own(transformers.PreTrainedModel):
    def prepare_inputs_for_generation(self, ids): pass
"""
CONFIG = """\
import transformers
class Own(transformers.PretrainedConfig):
    def __init__(self): super().__init__({}=1)
"""
ON_A_TPU = """\
from transformers import Trainer
from transformers.utils import is_torch_tpu_available
class Own(Trainer):
    def step(self):
        if is_torch_tpu_available(): self._save_tpu()
        else: self.do_grad_scaling
"""
CALLBACK = "import transformers\nclass Own(transformers.TrainerCallback):\n def {}: args.past_index"
PAST = "import transformers\npast = {}(ids).past_key_values\npast[0]"

# The pins, the code, and each finding's id with whether it is a break.
PROJECTS = {
    "init_weights": (
        BOTH,
        MODEL.format("BertPreTrainedModel", "init_weights") + LOADED,
        {POST_INIT: True},
    ),
    "post_init": (BOTH, MODEL.format("BertPreTrainedModel", "post_init"), {}),
    "init_weights in a finished model": (BOTH, MODEL.format("BertModel", "init_weights"), {}),
    "an init_weights of its own": (
        BOTH,
        MODEL.format("BertPreTrainedModel", "init_weights")
        + "    def init_weights(self): pass\n"
        + LOADED,
        {POST_INIT: False},
    ),
    "a vocabulary that is set late": (
        OLD,
        TOKENIZER.format(LATE),
        {"override-changed[transformers.PreTrainedTokenizer.__init__]": True},
    ),
    "one that is set early": (OLD, TOKENIZER.format(EARLY), {}),
    "a name that a module's copy lacks": (
        BOTH,
        "from transformers.tokenization_utils import AddedToken, _is_control",
        {"name-gone[transformers.tokenization_utils._is_control]": True},
    ),
    "settings that generate hands on": (
        f"{TORCH} transformers==4.21.2",
        "from transformers import GPT2LMHeadModel\n"
        "def write(model: GPT2LMHeadModel): model.generate(eos_token_id=0, do_sample=False)",
        {},
    ),
    "a decorated class": (BOTH, GENERATES, {"generation-mixin-not-inherited": False}),
    "a keyword that a configuration keeps": (BOTH, CONFIG.format("pad_token_id"), {}),
    "one that it drops": (
        BOTH,
        CONFIG.format("num_beams"),
        {"keyword-gone[transformers.PretrainedConfig.__init__:num_beams]": False},
    ),
    "a test for a TPU": (
        OLD,
        ON_A_TPU,
        {
            "name-gone[transformers.Trainer._save_tpu]": False,
            "name-gone[transformers.Trainer.do_grad_scaling]": True,
        },
    ),
    "the arguments of a callback": (
        BOTH,
        CALLBACK.format("on_log(self, args, state, control, **kwargs)"),
        {"name-gone[transformers.TrainingArguments.past_index]": True},
    ),
    "other arguments": (BOTH, CALLBACK.format("__init__(self, args)"), {}),
    "a cache as a tuple": (
        OLD,
        PAST.format("transformers.AutoModel.from_pretrained('m')"),
        {"name-gone[transformers.DynamicCache.__getitem__]": True},
    ),
    "a cache whose class is tested": (
        OLD,
        PAST.format("transformers.BertModel(config)") + " if isinstance(past, tuple) else 0",
        {},
    ),
    "a name that a metaclass gives": (BOTH, "import torch.distributed as d\nd.group.WORLD", {}),
    "the cache of another model": (OLD, PAST.format("model"), {}),
    "a keyword of a function that has moved": (
        OLD,
        "from transformers.deepspeed import deepspeed_init\n"
        "deepspeed_init(trainer, 1, resume_from_checkpoint=path)",
        {
            "name-gone[transformers.deepspeed]": True,
            "keyword-gone[transformers.deepspeed.deepspeed_init:resume_from_checkpoint]": True,
        },
    ),
}


@pytest.mark.parametrize("name", PROJECTS)
def test_it_gets_these_findings(check, name):  # noqa: F811
    pins, code, wanted = PROJECTS[name]
    answer = check(pins, code, "--to", *NEW_BOTH.split())
    assert {it["id"]: it["certain"] for it in answer.json["breaks"]} == wanted
    assert not answer.json["unchecked"]


def test_each_model_without_post_init_is_listed_once(check):  # noqa: F811
    code = "".join(MODEL.format("BertPreTrainedModel", it) for it in ("eval", "init_weights"))
    found = check(BOTH, code + LOADED, "--to", *NEW_BOTH.split()).json["breaks"]
    assert sorted((it["line"], it["certain"]) for it in found) == [(2, False), (11, True)]


def test_an_option_is_found_in_a_variable_that_the_command_uses(check, tmp_path):  # noqa: F811
    (tmp_path / "run.sh").write_text(
        'UNUSED="--no_cuda"\n'
        'INNER="--overwrite_output_dir $ALL"\n'
        'ALL="--output_dir out\n  ${INNER}"\n'
        "python train.py $ALL\n"
    )
    code = "import transformers as t\nt.HfArgumentParser(t.TrainingArguments)"
    [found] = check(BOTH, code, "--to", *NEW_BOTH.split()).json["breaks"]
    assert (found["file"], found["line"]) == ("run.sh", 2)


def test_a_package_that_the_project_lacks_has_no_current_version(check):  # noqa: F811
    moves = check(TORCH, "import torch", "--to", *NEW_BOTH.split()).json["moves"]
    assert [it["before"] for it in moves if it["name"] == "transformers"] == [None]


def test_a_package_that_does_not_import_is_not_called_unchecked(check):  # noqa: F811
    answer = check("torch==1.8.0 timm==0.3.2", "import timm", "--to", "torch==2.16.0").json
    assert answer["verdict"] == "breaks"
    assert not [it for it in answer["not_checked"] if "timm" in it]
