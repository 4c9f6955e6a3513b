"""The grid's checks of pytorch-lightning."""

from torchmatrix_probe import case


@case(id="pytorch-lightning-import", needs=["torch", "pytorch-lightning"], bare=True)
def test_import():
    """Its main names can be imported."""
    from pytorch_lightning import LightningModule, Trainer  # noqa: F401


@case(id="pytorch-lightning-fit", needs=["torch", "pytorch-lightning"], bare=True)
def test_fit():
    """Trainer takes one step, and its checkpoint holds the new weights."""
    import torch
    from pytorch_lightning import LightningModule, Trainer

    class Model(LightningModule):
        def __init__(self):
            super().__init__()
            self.weight = torch.nn.Parameter(torch.ones(1))

        def training_step(self, batch, index):
            loss = (self.weight * batch).sum()
            self.log("loss", loss)
            return loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.25)

    trainer = Trainer(max_steps=1, accelerator="cpu", logger=False, enable_progress_bar=False)
    trainer.fit(Model(), torch.utils.data.DataLoader(torch.ones(2), batch_size=2))
    trainer.save_checkpoint("model.ckpt")
    assert Model.load_from_checkpoint("model.ckpt").weight.item() == 0.5, "the weight is wrong"
