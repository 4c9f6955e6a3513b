"""The grid's checks of torchdata."""

from torchmatrix_probe import case


@case(id="torchdata-import", needs=["torch", "torchdata"], bare=True)
def test_import():
    """Its main names can be imported."""
    from torchdata.stateful_dataloader import StatefulDataLoader  # noqa: F401


@case(id="torchdata-resume", needs=["torch", "torchdata"], bare=True)
def test_resume():
    """A StatefulDataLoader goes on from where another one stopped."""
    from torchdata.stateful_dataloader import StatefulDataLoader

    first, second = (StatefulDataLoader(range(6), batch_size=2) for _ in range(2))
    next(iter(first))
    second.load_state_dict(first.state_dict())
    rest = [batch.tolist() for batch in second]
    assert rest == [[2, 3], [4, 5]], rest
