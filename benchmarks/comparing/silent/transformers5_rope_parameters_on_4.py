import json
from pathlib import Path

import torch
from transformers import LlamaConfig, LlamaForCausalLM

config = {
    "vocab_size": 50,
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
    "initializer_range": 0.2,
}
config["rope_parameters"] = {"rope_type": "default", "rope_theta": 1000000.0}
Path("config.json").write_text(json.dumps(config))
model = LlamaForCausalLM(LlamaConfig.from_json_file("config.json"))
print(model(torch.arange(40)[None]).logits[0, -1].argmax())
