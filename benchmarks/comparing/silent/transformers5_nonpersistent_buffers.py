import torch
from transformers import BertConfig, BertPreTrainedModel


class Positions(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("table", torch.arange(64.0).sin(), persistent=False)

    def forward(self, x):
        return x + self.table


class Custom(BertPreTrainedModel):
    def __init__(self, config):
        super().__init__(config)
        self.positions, self.head = Positions(), torch.nn.Linear(64, 2)
        self.post_init()

    def forward(self, x):
        return self.head(self.positions(x))


trained = Custom(BertConfig())
trained.save_pretrained("model")
print(Custom.from_pretrained("model")(torch.randn(3, 64)))
