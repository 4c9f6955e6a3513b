"""Trainer, with shuffling, dropout, warm-up, clipping and an evaluation."""

import torch
from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

config = BertConfig(
    vocab_size=100, hidden_size=32, num_hidden_layers=2, num_attention_heads=4, intermediate_size=64
)
model = BertForSequenceClassification(config)
rows = [{"input_ids": [(n * k) % 97 + 1 for k in range(12)], "labels": n % 2} for n in range(64)]
arguments = TrainingArguments(
    "out",
    max_steps=8,
    per_device_train_batch_size=8,
    warmup_steps=2,
    disable_tqdm=True,
    report_to=[],
)
optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
trainer = Trainer(
    model, arguments, train_dataset=rows, eval_dataset=rows[:16], optimizers=(optimizer, None)
)
trainer.train()
print(trainer.evaluate())
