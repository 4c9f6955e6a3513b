"""Which packages belong together. Names are canonical."""

import re

# The packages that the map is drawn over. Each has a key of its own in matrix.yaml.
CORE = ("torch", "torchvision", "transformers", "detectron2")
# Released together, and built once for each CUDA with the same suffix.
TORCH_FAMILY = ("torch", "torchvision", "torchaudio")
# A stack that has one of these has a build of torch, and they must all fit that build.
BUILT_WITH_TORCH = (*TORCH_FAMILY, "detectron2")

# Outside that family, each wheel of these is compiled for one torch, or a few.
MADE_FOR_ONE_TORCH = ("vllm", "xformers", "torchcodec")

# A few cases use these. A project is taken to have one only if it pins it, and they do not decide
# which measured stack is nearest.
ADD_ONS = ("torchaudio", "torchtext", "soundfile", "pip")

# Not indexed. They import torch's private names, so a release lasts for only a few of torch's.
ON_TORCHS_INTERNALS = (
    *("apex", "colossalai", "deepspeed", "fairscale", "fairseq", "horovod", "megatron-core"),
    *("mmengine", "opacus", "pytorchvideo", "torchao", "torchdata", "unsloth"),
)

# What each release of torch requires at one exact version.
_TORCHS_OWN = r"(pytorch-)?triton|cuda-(toolkit|bindings)|nvidia-(cu|nccl|nvjit|nvshmem|nvtx).*"
# A project's pins of these are dropped when its torch is replaced.
MOVE_WITH_TORCH = re.compile("|".join([*TORCH_FAMILY, _TORCHS_OWN]))
_FOLLOWERS = {
    "torch": rf"{_TORCHS_OWN}|xformers|flash-attn|vllm|mmcv(-full)?|pytorch3d"
    r"|torch(text|codec|-scatter|-sparse|-cluster|-xla)",
    "transformers": r"tokenizers|huggingface-hub",
}

# What a project has because it has another package.
BRINGS = {
    "torchvision": ("torch",),
    "fvcore": ("torch",),
    "timm": ("torchvision", "torch", "huggingface-hub"),
    "transformers": ("tokenizers", "huggingface-hub", "accelerate", "torch"),
    "detectron2": ("fvcore", "torchvision", "torch"),
}


def leader_of(name: str) -> str | None:
    """The package that sets this one's version, by a narrow requirement or by compiled code.

    The rest of TORCH_FAMILY has none here, as its partners are known exactly.
    """
    return next((leader for leader, each in _FOLLOWERS.items() if re.fullmatch(each, name)), None)
