"""The grid's checks of accelerate."""

from torchmatrix_probe import case


@case(id="accelerate-import", needs=["torch", "accelerate"], bare=True)
def test_import():
    """Its main names can be imported."""
    from accelerate import Accelerator, init_empty_weights  # noqa: F401


@case(id="accelerate-training-step", needs=["torch", "accelerate"], bare=True)
def test_training_step():
    """A prepared model takes a step, and a saved state brings its weights back."""
    import torch
    from accelerate import Accelerator

    torch.manual_seed(0)
    accelerator, model = Accelerator(cpu=True), torch.nn.Linear(2, 1)
    loader = torch.utils.data.DataLoader(torch.rand(4, 2), batch_size=4)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    model, optimizer, loader = accelerator.prepare(model, optimizer, loader)
    before = model.weight.detach().clone()
    accelerator.save_state("state")
    accelerator.backward(model(next(iter(loader))).sum())
    optimizer.step()
    assert not torch.equal(model.weight, before), "the step changed nothing"
    accelerator.load_state("state")
    assert torch.equal(model.weight, before), "the saved weights did not come back"
