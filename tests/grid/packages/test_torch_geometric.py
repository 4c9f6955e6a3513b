"""The grid's checks of torch-geometric."""

from torchmatrix_probe import case


@case(id="torch-geometric-import", needs=["torch", "torch-geometric"], bare=True)
def test_import():
    """Its main names can be imported."""
    from torch_geometric.loader import DataLoader  # noqa: F401
    from torch_geometric.nn import GCNConv  # noqa: F401


@case(id="torch-geometric-convolution", needs=["torch", "torch-geometric"], bare=True)
def test_convolution():
    """A graph convolution over a batch agrees with the dense formula, and takes a backward pass."""
    import torch
    from torch_geometric.data import Data
    from torch_geometric.loader import DataLoader
    from torch_geometric.nn import GCNConv

    torch.manual_seed(0)
    graph = Data(x=torch.rand(2, 3), edge_index=torch.tensor([[0, 1], [1, 0]]))
    (batch,) = DataLoader([graph, graph], batch_size=2)
    layer = GCNConv(3, 2)
    found = layer(batch.x, batch.edge_index)
    assert torch.allclose(found, layer.lin(graph.x.mean(0)).expand(4, 2), atol=1e-5), (
        "the output is wrong"
    )
    found.sum().backward()
    assert layer.bias.grad.tolist() == [4, 4], "the gradient is wrong"
