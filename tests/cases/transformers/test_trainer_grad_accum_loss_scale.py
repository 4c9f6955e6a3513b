from torchmatrix_probe import case, known_failure

known_failure(
    id="trainer-grad-accum-loss-scale",
    title="Trainer sums the loss over accumulation steps instead of averaging it",
    kind="silent-wrong",
    signature=(r"gradient accumulation scaled the update by 4\.00"),
    cause=(
        "From 4.46, Trainer leaves it to the model to divide its loss by num_items_in_batch: any "
        "model at first, and from 4.48 one whose forward takes **kwargs. A model that returns a "
        "plain mean gets gradients too large by the number of steps. In 5.2 to 5.5.3 a second "
        "fault cancels this one."
    ),
    sources=[
        "https://github.com/huggingface/transformers/issues/35438",
        "https://github.com/huggingface/transformers/issues/37766",
    ],
    triggers=["transformers.Trainer"],
    when=[
        "project: gradient_accumulation_steps",
        r"project: def compute_loss\(|Loss\(|cross_entropy\(",
        r"on transformers>=4.48 project: def compute_loss\(|def forward\([^)]*\*\*",
        r"not project: num_items_in_batch|def (training_step|_inner_training_loop)\(",
    ],
    move=["transformers<4.46"],
)


def update_by(trainer_class):
    """How far one SGD step moves a weight, over four batches that each have a gradient of 1."""
    import torch
    from transformers import TrainingArguments

    class Model(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.zeros(1))

        def forward(self, labels, **kwargs):
            return ((self.weight * labels).mean(),)

    model = Model()
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    constant = torch.optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1.0)
    arguments = TrainingArguments(
        "out",
        max_steps=1,
        per_device_train_batch_size=1,
        gradient_accumulation_steps=4,
        max_grad_norm=100.0,
        disable_tqdm=True,
    )
    arguments.report_to = []
    rows = [{"labels": 1.0}] * 64
    trainer_class(model, arguments, train_dataset=rows, optimizers=(optimizer, constant)).train()
    return -model.weight.item()


@case(
    needs=["torch", "transformers", "accelerate"],
    fails_on=[{"transformers": ">=4.46,<5.2"}, {"transformers": ">=5.5.4"}],
    bare=True,
)
def test_accumulate():
    """Accumulate gradients for a model whose forward takes **kwargs and returns a mean."""
    import torch  # noqa: F401
    from transformers import Trainer

    scale = update_by(Trainer)
    assert abs(scale - 1) < 1e-4, f"gradient accumulation scaled the update by {scale:.2f}"


@case(
    "own-step",
    needs=["torch", "transformers", "accelerate"],
    bare=True,
    workaround="Override training_step, and divide the loss by the number of steps yourself.",
    cost="This plain backward() skips Trainer's mixed precision and DeepSpeed handling.",
)
def test_own_training_step():
    """Scale the loss in a subclass of Trainer."""
    import torch  # noqa: F401
    from transformers import Trainer

    class Averaging(Trainer):
        def training_step(self, model, inputs, num_items_in_batch=None):
            loss = model(**self._prepare_inputs(inputs))[0] / self.args.gradient_accumulation_steps
            loss.backward()
            return loss.detach()

    scale = update_by(Averaging)
    assert abs(scale - 1) < 1e-4, scale
