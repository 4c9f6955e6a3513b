"""Breaks that no single line shows, and lines that only look as if they break."""

import pytest

from test_check_hidden_breaks import BOTH, NEW_BOTH, NEW_TORCH, TORCH
from test_check_instantly import check  # noqa: F401

ROTARY = "transformers.models.llama.modeling_llama.apply_rotary_pos_emb"
ROTATE = "from transformers.models.llama.modeling_llama import apply_rotary_pos_emb as rotate\n"
AUTO = "import transformers\nmodel = transformers.AutoModel.from_pretrained('m')\n"
BERT = "import transformers\nmodel = transformers.BertModel(config)\n"
OWN_TRAINER = """\
import transformers
class Own(transformers.Trainer):
    def __init__(self, *args, examples=None, **kwargs):
        {}
        super().__init__(*args, **kwargs)
Own(examples=1, tokenizer=tokenizer)
"""
CHECKPOINT = """\
import torch
def save(): torch.save({{"model": model.state_dict(), "epoch": epoch + 1, {}}}, path)
def load():
    state = torch.load(path)
    model.load_state_dict(state["{}"])
"""
HELPER = "import torch\ndef read(path): return torch.load(path)\n"
LOAD = {"torch-load-weights-only": False}

# The pins, the code, the move, and each finding's id with whether it is a break.
PROJECTS = {
    "an argument whose place is another's": (
        BOTH,
        ROTATE + "rotate(q, k, cos, sin, ids)",
        NEW_BOTH,
        {f"argument-moved[{ROTARY}:position_ids]": False},
    ),
    "the same, by its name alone": (
        "torch transformers",
        ROTATE + "rotate(q, k, cos, sin, position_ids)",
        NEW_BOTH,
        {f"argument-moved[{ROTARY}:position_ids]": False},
    ),
    "arguments that keep their places": (BOTH, ROTATE + "rotate(q, k, a, b)", NEW_BOTH, {}),
    "a call of a model": (
        BOTH,
        BERT + "model(ids, mask, types, places, heads)",
        NEW_BOTH,
        {"argument-moved[transformers.BertModel.forward:head_mask]": False},
    ),
    "a call of a model that still works": (
        BOTH,
        BERT + "model(ids, head_mask=heads, return_dict=True, past_key_values=past)",
        NEW_BOTH,
        {},
    ),
    "a call of a tokenizer": (
        BOTH,
        "from transformers import BertTokenizer\nBertTokenizer(f)(text, pad_to_max_length=True)",
        NEW_BOTH,
        {"keyword-gone[transformers.BertTokenizer.__call__:pad_to_max_length]": False},
    ),
    "a keyword that a subclass hands on": (
        BOTH,
        OWN_TRAINER.format("pass"),
        NEW_BOTH,
        {"transformers5-trainer-tokenizer": True},
    ),
    "one that it takes out": (BOTH, OWN_TRAINER.format("kwargs.pop('tokenizer')"), NEW_BOTH, {}),
    "a part of a model": (
        BOTH,
        BERT + "model.embeddings.position_embedding_type",
        NEW_BOTH,
        {"name-gone[transformers.BertModel.embeddings.position_embedding_type]": True},
    ),
    "a model's configuration": (
        BOTH,
        AUTO + "model.config.num_beams, model.config.hidden_size, model.config.pad_token_id",
        NEW_BOTH,
        {"name-gone[transformers.PretrainedConfig.num_beams]": False},
    ),
    "a setting of the project's": (
        BOTH,
        AUTO + "model.config.num_beams = 2\nprint(model.config.num_beams)",
        NEW_BOTH,
        {},
    ),
    "a method that only one of two classes has lost": (
        BOTH,
        "import transformers as t\nfor it in t.BertModel(c), t.GPT2LMHeadModel(c): it.generate()",
        NEW_BOTH,
        {"generation-mixin-not-inherited": False},
    ),
    "a keyword that is meant for the other class": (
        "torch",
        "import torch\nfor kind in torch.optim.SGD, torch.optim.AdamW: kind(it, momentum=0.9)",
        NEW_TORCH,
        {},
    ),
    "a method of a base class that has moved": (
        "torch==1.7.1 transformers==3.4.0",
        "from transformers.modeling_bert import BertModel\n"
        "class Own(BertModel):\n def f(self): self.get_head_mask()",
        NEW_BOTH,
        {
            "name-gone[transformers.modeling_bert]": True,
            "name-gone[transformers.modeling_bert.BertModel.get_head_mask]": True,
        },
    ),
    "a loader's iterator": (
        "torch==1.9.1",
        "import torch\niter(torch.utils.data.DataLoader(data)).next()",
        "torch==2.1.2",
        {"name-gone[torch.utils.data.dataloader._BaseDataLoaderIter.next]": True},
    ),
    "a result that only new releases annotate": (
        f"{TORCH} pillow==9.0.0",
        "from PIL import ImageFont\nImageFont.truetype(path).getsize(text)",
        "pillow==11.0.0",
        {"name-gone[PIL.ImageFont.truetype.getsize]": True},
    ),
    "scipy, which has to move with Python": (
        "torch==1.7.1 scipy==1.5.4",
        "import scipy.signal, scipy.ndimage.filters\nscipy.signal.hann(8)",
        f"{NEW_TORCH} python==3.13",
        {"name-gone[scipy.signal.hann]": True},
    ),
    "librosa, which has no pin": (
        "torch==1.7.1 librosa",
        "import librosa\nlibrosa.filters.mel(22050, 1024)",
        NEW_TORCH,
        {"arguments-changed[librosa.filters.mel]": False},
    ),
    "a state dict": (TORCH, "import torch\nnet.load_state_dict(torch.load(p))", NEW_TORCH, {}),
    "a part that is chosen later": (
        TORCH,
        "import torch\nit = torch.load(p)\nif key: it = it[key]\nnet.load_state_dict(it)",
        NEW_TORCH,
        LOAD,
    ),
    "a state dict from a helper": (TORCH, HELPER + "net.load_state_dict(read(p))", NEW_TORCH, {}),
    "anything from a helper": (TORCH, HELPER + "read(p).args", NEW_TORCH, LOAD),
    "a keyword that has a record": (
        "torch==1.9.1 torchvision==0.10.1",
        "import torchvision\ntorchvision.utils.save_image(images, path, range=(0, 1))",
        "torch==2.1.2",
        {"make-grid-range": True},
    ),
    "a name of the oldest releases, with no current one": (
        "torch transformers",
        "import transformers\ntransformers.BertTokenizer(path).max_len",
        NEW_BOTH,
        {"name-gone[transformers.BertTokenizer.max_len]": True},
    ),
    "a tensor": (TORCH, "import torch\nx = torch.load(p).cuda()\nx.shape", NEW_TORCH, {}),
    "a cached tensor": (
        TORCH,
        "import torch\nx = torch.load(p)\nx = torch.squeeze(x)\ntorch.save(x, p)",
        NEW_TORCH,
        {},
    ),
    "a whole model": (TORCH, "import torch\nx = torch.load(p).cuda()\nx(y)", NEW_TORCH, LOAD),
    "a plain checkpoint": (TORCH, CHECKPOINT.format("", "model"), NEW_TORCH, {}),
    "one with arguments": (TORCH, CHECKPOINT.format("'args': args", "model"), NEW_TORCH, LOAD),
    "another's checkpoint": (TORCH, CHECKPOINT.format("", "state_dict"), NEW_TORCH, LOAD),
}


@pytest.mark.parametrize("name", PROJECTS)
def test_it_gets_these_findings(check, name):  # noqa: F811
    pins, code, move, wanted = PROJECTS[name]
    answer = check(pins, code, "--to", *move.split())
    assert {it["id"]: it["certain"] for it in answer.json["breaks"]} == wanted
    assert (answer.code == 0) == (not wanted), answer.json["unchecked"]


def test_an_option_in_a_script_is_looked_up_for_the_file_that_parses_it(check, tmp_path):  # noqa: F811
    (tmp_path / "other.py").write_text("import argparse")
    (tmp_path / "run.sh").write_text(
        "python other.py --evaluation_strategy no\n"
        "# python train.py --evaluation_strategy no\n"
        "torchrun ./train.py --output_dir out --no_cuda \\\n  --evaluation_strategy no\n"
    )
    code = (
        "from transformers import HfArgumentParser, TrainingArguments\n"
        "class Own:\n    no_cuda: bool = False\n"
        "HfArgumentParser((Own, TrainingArguments)).parse_args_into_dataclasses()"
    )
    [found] = check(BOTH, code, "--to", *NEW_BOTH.split()).json["breaks"]
    assert (found["file"], found["line"], found["certain"]) == ("run.sh", 4, True)
    assert found["advice"] == ["Pass --eval_strategy."]


def test_a_pin_of_vllm_tells_the_current_torch(check):  # noqa: F811
    answer = check("vllm==0.6.3", "import torch", "--to", "torch==2.6.0")
    assert answer.json["current"]["torch"] == "2.4.0"
    assert not any("judged alone" in it for it in answer.json["notes"])
