import itertools

import pytest

WIDTHS = [2**power for power in range(1, 6)]


@pytest.mark.parametrize(("batch", "width"), list(itertools.product(range(1, 5), WIDTHS)))
def test_linear_has_a_gradient(batch, width):
    import torch

    layer = torch.nn.Linear(width, 3)
    layer(torch.ones(batch, width)).sum().backward()
    assert layer.weight.grad.eq(batch).all()
