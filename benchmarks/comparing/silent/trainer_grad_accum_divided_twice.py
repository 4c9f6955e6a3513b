import torch
from transformers import Trainer, TrainingArguments


class Regressor(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.head = torch.nn.Linear(4, 1)

    def forward(self, features, labels):
        return {"loss": torch.nn.MSELoss()(self.head(features)[:, 0], labels)}


rows = [{"features": [n / 64, 1.0, n % 3, -0.5], "labels": n / 10} for n in range(64)]
arguments = TrainingArguments(
    "out", max_steps=3, per_device_train_batch_size=2, gradient_accumulation_steps=4, report_to=[]
)
Trainer(Regressor(), arguments, train_dataset=rows).train()
