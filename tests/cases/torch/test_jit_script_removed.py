from torchmatrix_probe import case, known_failure

known_failure(
    id="jit-script-removed",
    title="torch.jit.script is gone",
    kind="name-gone",
    signature=r"module 'torch\.jit' has no attribute 'script'",
    cause="torch removed torch.jit.script. fvcore calls it on import, so detectron2 cannot load.",
    sources=["https://github.com/facebookresearch/fvcore/blob/main/fvcore/nn/focal_loss.py"],
    triggers=[
        "torch.jit.script",
        "fvcore.nn",
        "detectron2.layers",
        "detectron2.structures",
        "detectron2.modeling",
        "detectron2.data",
        "detectron2.engine",
    ],
    when=[r"not project: torch\.jit\.script\s*=[^=]"],
    move=["torch<2.16"],
    blocks=["fvcore", "detectron2"],
)


@case(needs=["torch"], fails_on=[{"torch": ">=2.16"}], bare=True)
def test_script_a_function():
    """Script a function."""
    import torch

    @torch.jit.script
    def double(x):
        return x * 2

    assert isinstance(double, torch.jit.ScriptFunction)
    assert double(torch.ones(1)).item() == 2


@case(
    "run-eagerly",
    needs=["torch", "fvcore"],
    bare=True,
    workaround="Remove your own torch.jit.script calls. For a package that makes them on import, "
    "first set torch.jit.script to a function that returns its argument.",
    cost="Nothing is compiled, so nothing can be exported as TorchScript.",
)
def test_leave_functions_as_they_are():
    """Make scripting do nothing, then import fvcore.nn."""
    import torch

    torch.jit.script = lambda function, *args, **kwargs: function
    import fvcore.nn

    assert fvcore.nn.sigmoid_focal_loss_jit(torch.zeros(1), torch.ones(1)) > 0
