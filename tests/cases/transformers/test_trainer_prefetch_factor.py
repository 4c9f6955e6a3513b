from torchmatrix_probe import case, known_failure

known_failure(
    id="trainer-prefetch-factor",
    title="Trainer passes prefetch_factor=None, which torch 1 refuses",
    kind="changed-default",
    signature=(
        r"prefetch_factor option could only be specified in multiprocessing\."
        r"let num_workers > 0 to enable multiprocessing\."
    ),
    cause=(
        "DataLoader's default for prefetch_factor was 2 until torch 2.0 made it None, and with no "
        "workers it takes only its default. The Trainer of transformers 4.38 passes None on every "
        "torch."
    ),
    sources=[
        "https://github.com/huggingface/transformers/pull/28498",
        "https://github.com/huggingface/autotrain-advanced/issues/529",
    ],
    triggers=["transformers.Trainer", "transformers.Seq2SeqTrainer"],
    when=[r"not project: prefetch_factor|IterableDataset|streaming|def get_train_dataloader"],
    certain=True,
    move=["torch>=2.0", "transformers>=4.39.2,<4.48", "transformers<4.38"],
    confirmed_by=[r"transformers/trainer\.py"],
    other_causes=[
        (
            "Another package, or your own code, gives a DataLoader a prefetch_factor and no "
            "workers: see the last frame outside torch."
        )
    ],
)


@case(
    needs=["torch", "transformers>=4.37,<4.41", "accelerate"],
    fails_on=[{"transformers": ">=4.38,<4.39", "torch": ">=1.10,<2.0"}],
    bare=True,
)
def test_train_dataloader():
    """Trainer makes its DataLoader, with the default arguments."""
    import torch
    from transformers import Trainer, TrainingArguments

    arguments = TrainingArguments("out", report_to=[], remove_unused_columns=False)
    trainer = Trainer(torch.nn.Linear(2, 2), arguments, train_dataset=[{"input": [1.0, 2.0]}])
    assert len(trainer.get_train_dataloader()) == 1
