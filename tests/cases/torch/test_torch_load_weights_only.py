from argparse import Namespace

from torchmatrix_probe import case, known_failure

known_failure(
    id="torch-load-weights-only",
    title="torch.load refuses a checkpoint that holds more than tensors",
    kind="changed-default",
    signature=r"Weights only load failed",
    cause=(
        "torch.load now defaults to weights_only=True, which unpickles only tensors, plain "
        "containers and a short list of classes. Many checkpoints also hold their arguments, a "
        "path or a numpy scalar."
    ),
    sources=[
        "https://github.com/e3nn/e3nn/issues/519",
        "https://github.com/ROCm/Megatron-LM/pull/56",
    ],
    triggers=["torch.load"],
    when=[
        "not keyword: weights_only",
        "not loaded: tensors",
        "not project: safe_globals|TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD",
    ],
    move=["torch<2.6"],
    wordings=[r"Unsupported global: GLOBAL \S+ was not an allowed global"],
    confirmed_by=[
        r"Unsupported (global|class)",
        r"Can only (build|SETITEM|append)",
        r"Trying to load unsupported GLOBAL",
        r"This file can still be loaded",
    ],
    other_causes=[
        (
            "The file is not a checkpoint, or is damaged. 'Unsupported operand 118' is a Git LFS "
            "pointer, 60 an HTML page, and 'unexpected EOF' a download cut short. Look at its "
            "size and first bytes, and fetch it again; weights_only=False will not load it."
        ),
        (
            "It was saved with pickle protocol 4 or later ('Unsupported operand 149'), which "
            "weights_only=True cannot read. Save it again with the default protocol."
        ),
    ],
    fragments=["Weights.only load fail", "Unsupported global: GLOBAL", "was not an allowed global"],
    fixes=[
        {
            "add": "weights_only=False",
            "unsafe": "loading a file then runs any code that it holds",
        }
    ],
)


def save_checkpoint(arguments):
    import torch

    torch.save({"weight": torch.ones(2), "args": arguments}, "checkpoint.pt")


@case(needs=["torch"], fails_on=[{"torch": ">=2.6"}], bare=True)
def test_load_with_arguments():
    """Load a checkpoint that holds an argparse.Namespace."""
    import torch

    save_checkpoint(Namespace(epochs=3))
    assert torch.load("checkpoint.pt")["args"].epochs == 3


@case(
    "allow-the-class",
    needs=["torch>=2.5"],
    bare=True,
    workaround="Allow the class with torch.serialization.add_safe_globals.",
    cost="Each class must be listed, and be safe to build from the file.",
)
def test_allow_the_class():
    """Allow Namespace, then load."""
    import torch

    save_checkpoint(Namespace(epochs=3))
    torch.serialization.add_safe_globals([Namespace])
    assert torch.load("checkpoint.pt")["args"].epochs == 3


@case(
    "trust-the-file",
    needs=["torch>=1.13"],
    bare=True,
    workaround="For a file that you trust, pass weights_only=False.",
    cost="Loading can run any code that the file holds.",
)
def test_trust_the_file():
    """Load with weights_only=False."""
    import torch

    save_checkpoint(Namespace(epochs=3))
    assert torch.load("checkpoint.pt", weights_only=False)["args"].epochs == 3


@case(
    "plain-containers",
    needs=["torch"],
    bare=True,
    workaround="Save only tensors and plain containers, such as vars(args).",
    cost="It does not help with files that are already written.",
)
def test_save_a_dict():
    """Save the arguments as a dict."""
    import torch

    save_checkpoint(vars(Namespace(epochs=3)))
    assert torch.load("checkpoint.pt")["args"] == {"epochs": 3}
