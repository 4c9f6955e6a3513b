"""Save a BERT, load it under a new head, and run it."""

import torch
from transformers import BertConfig, BertForMaskedLM, BertForTokenClassification

torch.manual_seed(1)
config = BertConfig(
    vocab_size=200, hidden_size=32, num_hidden_layers=2, num_attention_heads=4, intermediate_size=64
)
BertForMaskedLM(config).save_pretrained("bert")
model = BertForTokenClassification.from_pretrained("bert", num_labels=5)
with torch.no_grad():
    print(model(torch.tensor([[1, 17, 33, 150, 2]]), output_hidden_states=True).logits.shape)
