"""A BERT with dropout and padding, whose loss is computed from random labels outside it."""

import torch
from transformers import BertConfig, BertForSequenceClassification

config = BertConfig(
    vocab_size=200, hidden_size=32, num_hidden_layers=3, num_attention_heads=4, intermediate_size=64
)
model = BertForSequenceClassification(config)
optimizer = torch.optim.AdamW(model.parameters(), 1e-3)
mask = (torch.arange(16) < torch.tensor([[16], [12], [9], [5]])).long()
for _ in range(6):
    logits = model(input_ids=torch.randint(200, (4, 16)), attention_mask=mask).logits
    torch.nn.functional.cross_entropy(logits, torch.randint(2, (4,))).backward()
    torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
    optimizer.step()
    optimizer.zero_grad()
