from torchmatrix_probe import case, known_failure

known_failure(
    id="accelerate-split-state-dict",
    title="accelerate 0.32 does not import beside huggingface_hub before 0.21",
    kind="install",
    signature=r"cannot import name 'split_torch_state_dict_into_shards' from 'huggingface_hub'",
    cause=(
        "accelerate 0.32 imports a function that came in huggingface_hub 0.21, and only 0.33 asks "
        "for that release. An installer picks 0.32 when something holds huggingface_hub back, as "
        "the tokenizers 0.14 of transformers 4.34 does. Every model of transformers then fails to "
        "import too."
    ),
    sources=["https://github.com/mlflow/mlflow/pull/12582"],
    triggers=["accelerate"],
    certain=True,
    move=["accelerate<0.32", "huggingface-hub>=0.21"],
    blocks=["accelerate", "transformers"],
    confirmed_by=[r"accelerate/accelerator\.py"],
    other_causes=[
        (
            "Another package, or your own code, uses the same name: see the last frame. "
            "huggingface-hub>=0.21 avoids that too."
        )
    ],
)


@case(
    needs=["torch", "accelerate", "huggingface-hub<0.24"],
    fails_on=[{"accelerate": ">=0.32,<0.33", "huggingface-hub": "<0.21"}],
    bare=True,
)
def test_import():
    """import accelerate."""
    import torch  # noqa: F401
    import accelerate

    assert callable(accelerate.Accelerator)
