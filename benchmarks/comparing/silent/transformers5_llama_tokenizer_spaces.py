import os
from pathlib import Path

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers
from transformers import AutoTokenizer

vocabulary = {"<unk>": 0, "<s>": 1, "</s>": 2, "a": 3, "b": 4, "\u0120": 5, "\u0120b": 6}
saved = Tokenizer(models.BPE(vocabulary, [("\u0120", "b")]))
saved.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
saved.decoder = decoders.ByteLevel()
saved.save("tokenizer.json")
Path("tokenizer_config.json").write_text('{"tokenizer_class": "LlamaTokenizerFast"}')
tokenizer = AutoTokenizer.from_pretrained(os.getcwd())
model = torch.nn.EmbeddingBag(16, 4)
print(model(tokenizer("a b b", add_special_tokens=False, return_tensors="pt").input_ids))
