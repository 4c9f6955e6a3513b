"""Which way `explain` sends the user when a log says little, and the bugs that look alike."""

import pytest

from test_explain_kinds import raised
from torchmatrix.explain.explain_log import explain

KEYWORD = "TypeError: {}__init__() got an unexpected keyword argument '{}'"
NO_ATTRIBUTE = "AttributeError: module '{}' has no attribute '{}'"
IN_PLACE = (
    "RuntimeError: one of the variables needed for gradient computation has been modified by an "
    "inplace operation: [torch.FloatTensor [64]]{} is at version {}; expected version {} instead."
)
SYNTAX = '  File "mill.py", line 3\n    {}\n       ^\nSyntaxError: invalid syntax'
KINDS = {
    "lost capitals": (
        "cannot import name 'save_state_warning' from 'torch.optim.lr_scheduler'",
        "transformers>=4.1",
    ),
    "slip": (NO_ATTRIBUTE.format("torch", "from_nmpy"), "Write from_numpy"),
    "before the index": (NO_ATTRIBUTE.format("torch", "btrifact_with_info"), "from before 1.7"),
    "name of a fork": ("ImportError: cannot import name 'MillGrinder' from 'diffusers'", "fork"),
    "keyword of a fork": (KEYWORD.format("LoraConfig.", "millstones"), "fork"),
    "moved": ("ImportError: cannot import name 'convert_splitbn_model' from 'timm.models'", "<0.9"),
    "range may be met": ("RuntimeError: Numpy is not available", '--upgrade "numpy<2"'),
    "range is not met": ("numpy==2.1.0\nRuntimeError: Numpy is not available", 'install "numpy<2"'),
    "list cut short": (
        "ERROR: Could not find a version that satisfies the requirement torch==1.8.1+cu111 "
        "(from versions: 1.12.1, 1.12.1+cu113, 1.",
        "torch==1.12.1",
    ),
    "toolbox ahead of mmcv": (
        raised(
            "AssertionError: MMCV==1.7.0 is used but incompatible. Please install mmcv>=2.0.0rc4.",
            "@mmseg/__init__.py",
        ),
        '"mmsegmentation<1"',
    ),
    "step before backward": (
        raised(IN_PLACE.format("", 3, 2), source="loss.backward(retain_graph=True)"),
        "before any optimizer.step()",
    ),
    "edit for a maybe": (IN_PLACE.format(", which is output 0 of ReluBackward0,", 1, 0), "Write"),
    "either direction": ("ModuleNotFoundError: No module named 'monai.mill'", "upgrade monai"),
    "runtime of its own": (
        raised(
            "RuntimeError: CUDA driver version is insufficient for CUDA runtime version",
            source="session = onnxruntime.InferenceSession(path)",
        ),
        "earlier release of onnxruntime",
    ),
    "usual importer": ("No module named 'triton.ops'", "--upgrade bitsandbytes"),
    "through the loader": (
        KEYWORD.format("MillForCausalLM.", "load_in_4bit"),
        "transformers>=4.30",
    ),
    "through super": (
        raised(KEYWORD.format("", "label_smoothing"), source="super().__init__(**options)"),
        "torch==1.10",
    ),
    "through generate": (
        "ValueError: The following `model_kwargs` are not used by the model: ['stop_strings']",
        "transformers>=4.4",
    ),
    "torchscript": (
        "RuntimeError:\naten::div.Tensor(Tensor self, Tensor other) -> (Tensor):\n"
        "Keyword argument rounding_mode unknown.",
        "torch==1.8",
    ),
    "overload": (
        "TypeError: sort() received an invalid combination of arguments - got (Tensor, "
        "stable=bool), but expected one of:",
        "torch==1.9",
    ),
    "model type taken": (
        "ValueError: 'mistral' is already used by a Transformers config, pick another name.",
        '"transformers<4.34"',
    ),
    "operator": ("AttributeError: '_OpNamespace' 'aten' object has no attribute 'a'", "--upgrade"),
    "extension's operator": ("RuntimeError: No such operator mill::grind", "build of mill"),
    "keyword only": (
        raised(
            "TypeError: stft() takes 1 positional argument but 3 were given",
            source="librosa.stft(y, 512, 128)",
        ),
        "by keyword",
    ),
    "keyword of an unindexed class": (
        raised(KEYWORD.format("Audio.", "source"), source='gr.Audio(source="upload")'),
        "release of gradio",
    ),
    "common function": (
        "TypeError: load() got an unexpected keyword argument 'mmap'",
        "torch==2.1",
    ),
    "another number": ("ImportError: cannot import name 'Gemma99Model' from 'transformers'", "Git"),
    "library's slip": (
        raised("NameError: name 'grain' is not defined", "@kornia/a.py"),
        "--upgrade kornia",
    ),
    "failed import": (raised("KeyError: 'a'", "@kornia/a.py", "<module>"), "--upgrade kornia"),
    "failed lazy import": (
        "RuntimeError: Failed to import diffusers.loaders because of the following error (look up "
        "to see its traceback):\nbad magic",
        "--upgrade diffusers",
    ),
    "cudnn": ("Could not load library libcudnn_cnn_infer.so.8. Error: no such file", "cuDNN 8"),
    "cudnn for whisper": (
        "Loading faster-whisper\nUnable to load any of {libcudnn_cnn.so.9.1.0, libcudnn_cnn.so}",
        '"ctranslate2<4.5"',
    ),
    "cublas": ("RuntimeError: Library libcublas.so.11 is not found or cannot be loaded", "CUDA 11"),
    "toolkit": ("RuntimeError: Mill is only supported on CUDA 11.6 and above.", "toolkit 11.6"),
    "conda's builds": ("ResolvePackageNotFound:\n  - zlib==1.2.11=h7b6447c_3", "build strings"),
    "conda's releases": ("ResolvePackageNotFound:\n  - cudatoolkit=9.0", "Loosen"),
    "conda's conflict": (
        "UnsatisfiableError: The following specifications were found to be incompatible with "
        "each other:",
        "with pip",
    ),
    "conflict without its heading": (
        "peft 0.5.0 depends on torch>=1.13.0\ntorchvision 0.11.1 depends on torch==1.10.0",
        "peft==0.5.0 torchvision==0.14.1",
    ),
    "checked at the start": (
        "pkg_resources.DistributionNotFound: The 'numpy<1.24' distribution was not found and is "
        "required by numba",
        '"numpy<1.24"',
    ),
    "modern syntax": (SYNTAX.format('print(f"{grain}")'), "newer Python"),
    "run by Python 2": ("ImportError: No module named queue", "python3"),
    "written for Python 2": ("ModuleNotFoundError: No module named 'cPickle'", "Port it"),
}


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_gets_its_line(kind):
    log, fix = KINDS[kind]
    assert fix in explain(log).matches[0].fix


def test_a_name_whose_capitals_were_guessed_is_only_possible():
    assert not explain(KINDS["lost capitals"][0]).matches[0].certain


@pytest.mark.parametrize(
    "log",
    [
        SYNTAX.format('if f"{grain}" = 1:'),
        SYNTAX.format("grain = 1"),
        KEYWORD.format("LoraConfig.", "lora_alhpa"),
        KEYWORD.format("Trainer.", "millstones"),
        KEYWORD.format("MillModel.", "hidden_size"),
        raised(KEYWORD.format("", "verbose"), source="super().__init__(**options)"),
        raised(
            "TypeError: grind() takes 1 positional argument but 2 were given", source="a.grind()"
        ),
        "TypeError: sum() received an invalid combination of arguments - got (list, dim=int), but",
        "ValueError: The following `model_kwargs` are not used by the model: ['token_type_ids']",
        "TypeError: sort() received an invalid combination of arguments - got (list, stable=bool), "
        "but expected one of:\n * (Tensor input, *, bool stable)",
        "This project requires CUDA 11.3 or later.",
    ],
)
def test_an_ordinary_bug_is_not_named(log):
    assert not explain(log).matches
