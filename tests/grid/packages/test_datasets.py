"""The grid's checks of datasets."""

from torchmatrix_probe import case


@case(id="datasets-import", needs=["torch", "datasets"], bare=True)
def test_import():
    """Its main names can be imported."""
    from datasets import Dataset, load_dataset  # noqa: F401


@case(id="datasets-torch-format", needs=["torch", "datasets"], bare=True)
def test_torch_format():
    """A mapped dataset and a streamed one each give tensors to a DataLoader."""
    import torch
    from datasets import Dataset

    data = Dataset.from_dict({"x": [[1, 2], [3, 4]]}).map(lambda row: {"y": sum(row["x"])})
    for each in data, data.to_iterable_dataset():
        (batch,) = torch.utils.data.DataLoader(each.with_format("torch"), batch_size=2)
        assert torch.equal(batch["x"], torch.tensor([[1, 2], [3, 4]])), batch
        assert torch.equal(batch["y"], torch.tensor([3, 7])), batch
