from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers-lrscheduler-missing",
    title="Trainer imports LRScheduler, which torch 1 lacks",
    kind="install",
    signature=r"cannot import name 'LRScheduler' from 'torch\.optim\.lr_scheduler'",
    cause=(
        "torch 2.0 made _LRScheduler public. transformers 4.39.0 and 4.39.1 have no fallback to "
        "the old name, and 4.48 dropped it again. Where accelerate is installed, TrainingArguments "
        "and pipeline load the same module. Models still work."
    ),
    sources=["https://github.com/huggingface/transformers/issues/35959"],
    triggers=[
        "transformers.Trainer",
        "transformers.Seq2SeqTrainer",
        "transformers.TrainingArguments",
        "transformers.pipeline",
    ],
    move=["torch>=2.0", "transformers>=4.39.2,<4.48"],
    confirmed_by=[r"transformers/trainer_pt_utils\.py", r"Failed to import transformers\."],
    other_causes=[
        (
            "Another package, or your own code, uses the same name: see the last frame. torch>=2.0 "
            "avoids that too."
        )
    ],
)


@case(
    needs=["torch", "transformers>=4.38,<4.50"],
    fails_on=[
        {"transformers": ">=4.39,<4.39.2", "torch": ">=1.8,<2.0"},
        {"transformers": ">=4.48,<4.50", "torch": ">=1.8,<2.0"},
    ],
    bare=True,
)
def test_import_trainer():
    """Import Trainer."""
    import torch  # noqa: F401
    from transformers import Trainer

    assert callable(Trainer.train)
