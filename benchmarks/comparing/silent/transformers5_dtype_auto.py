import torch
from transformers import AutoModelForCausalLM, GPT2Config, GPT2LMHeadModel

config = GPT2Config(vocab_size=300, n_embd=32, n_layer=2, n_head=4)
GPT2LMHeadModel(config).bfloat16().save_pretrained("model")
model = AutoModelForCausalLM.from_pretrained("model")
tokens = torch.tensor([[5, 9, 14, 3]])
print(model(tokens, labels=tokens).loss)
