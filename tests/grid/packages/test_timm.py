"""The grid's checks of timm."""

from torchmatrix_probe import case


@case(id="timm-import", needs=["torch", "timm"], bare=True)
def test_import():
    """Its main names can be imported."""
    from timm import create_model  # noqa: F401
    from timm.data import create_transform  # noqa: F401


@case(id="timm-training-step", needs=["torch", "timm"], bare=True)
def test_training_step():
    """A tiny ViT and a tiny ResNet each take a step with one of timm's optimizers."""
    import torch
    import timm
    from timm.optim import create_optimizer_v2

    torch.manual_seed(0)
    vit = timm.create_model("vit_tiny_patch16_224", img_size=32, embed_dim=12, depth=1)
    for model in vit, timm.create_model("test_resnet"):
        weight = next(model.parameters())
        before = weight.detach().clone()
        torch.nn.functional.cross_entropy(
            model(torch.rand(2, 3, 32, 32)), torch.arange(2)
        ).backward()
        create_optimizer_v2(model, "lamb", lr=0.1).step()
        assert torch.isfinite(weight).all(), "a weight is not finite"
        assert not torch.equal(weight, before), "the step changed nothing"
