from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

config = BertConfig(
    vocab_size=100, hidden_size=16, num_hidden_layers=1, num_attention_heads=2, intermediate_size=32
)
rows = [{"input_ids": [(n * k) % 97 + 1 for k in range(8)], "labels": n % 2} for n in range(64)]
arguments = TrainingArguments(
    "out", max_steps=3, per_device_train_batch_size=2, gradient_accumulation_steps=4, report_to=[]
)
Trainer(BertForSequenceClassification(config), arguments, train_dataset=rows).train()
