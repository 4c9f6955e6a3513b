import torch
from transformers import BertConfig, BertPreTrainedModel


class Custom(BertPreTrainedModel):
    def __init__(self, config):
        super().__init__(config)
        self.head = torch.nn.Linear(16, 2)
        self.post_init()

    def _init_weights(self, module):
        if isinstance(module, torch.nn.Linear):
            module.weight.data.normal_(std=0.02)

    def forward(self, x):
        return self.head(x)


Custom(BertConfig()).save_pretrained("model")
print(Custom.from_pretrained("model")(torch.randn(3, 16)))
