import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import GPT2Config, GPT2LMHeadModel, PreTrainedTokenizerFast

words = Tokenizer(models.WordLevel({"?": 0, "a": 1, "b": 2}, unk_token="?"))
words.pre_tokenizer = pre_tokenizers.Whitespace()
tokenizer = PreTrainedTokenizerFast(tokenizer_object=words)
tokenizer.chat_template = "{% for message in messages %}{{ message.content }} {% endfor %}"
chat = [{"role": "user", "content": "a b a b a"}, {"role": "assistant", "content": "b b a"}]
tokens = torch.tensor([tokenizer.encode(tokenizer.apply_chat_template(chat, tokenize=False))])
labels = tokens.clone()
labels[:, : len(tokenizer.apply_chat_template(chat[:1]))] = -100
model = GPT2LMHeadModel(GPT2Config(vocab_size=3, n_embd=16, n_layer=1, n_head=2))
model(tokens, labels=labels).loss.backward()
