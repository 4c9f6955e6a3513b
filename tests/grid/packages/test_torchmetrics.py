"""The grid's checks of torchmetrics."""

from torchmatrix_probe import case


@case(id="torchmetrics-import", needs=["torch", "torchmetrics"], bare=True)
def test_import():
    """Its main names can be imported."""
    from torchmetrics import Accuracy, MetricCollection  # noqa: F401


@case(id="torchmetrics-compute", needs=["torch", "torchmetrics"], bare=True)
def test_compute():
    """Accuracy and AUROC, gathered over two batches, have the right values."""
    import torch
    from torchmetrics import AUROC, Accuracy, MetricCollection

    metrics = MetricCollection({"accuracy": Accuracy(task="binary"), "auroc": AUROC(task="binary")})
    metrics.update(torch.tensor([0.1, 0.4]), torch.tensor([0, 0]))
    metrics.update(torch.tensor([0.35, 0.8]), torch.tensor([1, 1]))
    found = {name: round(value.item(), 4) for name, value in metrics.compute().items()}
    assert found == {"accuracy": 0.75, "auroc": 0.75}, found
