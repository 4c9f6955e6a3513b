"""What else people do with transformers. A pair that fails only these works partly."""

from torchmatrix_probe import case

WORDS = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "hello", "world"]


def tiny_classifier():
    import torch
    from transformers import BertConfig, BertForSequenceClassification

    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=16,
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=8,
        max_position_embeddings=8,
    )
    return BertForSequenceClassification(config)


@case(id="llama", needs=["torch", "transformers>=4.28"], bare=True)
def test_llama():
    """A tiny Llama takes a backward pass on a padded batch, and generates with its cache."""
    import torch
    from transformers import LlamaConfig, LlamaForCausalLM

    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=16,
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        max_position_embeddings=16,
        initializer_range=1.0,
        pad_token_id=0,
        eos_token_id=None,
    )
    model, batch = LlamaForCausalLM(config), torch.tensor([[3, 4, 5], [6, 7, 0]])
    model(batch, attention_mask=(batch != 0).long(), labels=batch)[0].backward()
    assert torch.isfinite(model.get_input_embeddings().weight.grad).all(), (
        "a gradient is not finite"
    )

    prompt = batch[:1]
    mask = torch.ones_like(prompt)
    ids = model.eval().generate(prompt, attention_mask=mask, max_length=7, do_sample=False)
    assert ids.shape == (1, 7), "generate gave another length"
    preferred = model(ids)[0][:, 2:-1].argmax(-1)
    assert torch.equal(ids[:, 3:], preferred), "generate and forward prefer different tokens"


@case(id="vision", needs=["torch", "transformers>=4.5"], bare=True)
def test_vision():
    """A tiny ViT classifies an image, and takes a backward pass."""
    import torch
    from transformers import ViTConfig, ViTForImageClassification

    torch.manual_seed(0)
    config = ViTConfig(
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=8,
        image_size=8,
        patch_size=4,
    )
    model = ViTForImageClassification(config)
    loss = model(pixel_values=torch.rand(2, 3, 8, 8), labels=torch.tensor([0, 1]))[0]
    loss.backward()
    assert torch.isfinite(model.classifier.weight.grad).all(), "a gradient is not finite"


@case(id="bin-weights", needs=["torch", "transformers"], bare=True)
def test_bin_weights():
    """from_pretrained loads a folder that holds pytorch_model.bin."""
    import torch

    model, ids = tiny_classifier().eval(), torch.tensor([[1, 2, 3]])
    model.config.save_pretrained("./bin")
    torch.save(model.state_dict(), "./bin/pytorch_model.bin")
    loaded = type(model).from_pretrained("./bin")
    assert torch.allclose(loaded(ids)[0], model(ids)[0], atol=1e-5), "the output changed"


@case(id="pipeline", needs=["torch", "transformers"], bare=True)
def test_pipeline():
    """A pipeline with a fast tokenizer gives the score that its model does."""
    from pathlib import Path

    import torch
    from transformers import BertTokenizerFast, pipeline

    model = tiny_classifier().eval()
    model.config.save_pretrained("./words")
    Path("words/vocab.txt").write_text("\n".join(WORDS) + "\n")
    tokenizer = BertTokenizerFast.from_pretrained("./words")
    assert tokenizer("hello world")["input_ids"] == [2, 5, 6, 3], "the tokens are wrong"

    classify = pipeline("sentiment-analysis", model=model, tokenizer=tokenizer, device=-1)
    score = classify("hello world")[0]["score"]
    expected = model(torch.tensor([[2, 5, 6, 3]]))[0].softmax(-1).max().item()
    assert abs(score - expected) < 1e-4, "the pipeline and its model disagree"


@case(id="trainer", needs=["torch", "transformers"], bare=True)
def test_trainer():
    """Trainer takes one step."""
    import torch
    from transformers import Trainer, TrainingArguments

    model = tiny_classifier()
    before = model.classifier.weight.detach().clone()
    data = [{"input_ids": torch.tensor([1, 2, 3]), "labels": torch.tensor(1)}] * 2
    arguments = TrainingArguments(output_dir="./trained", max_steps=1, learning_rate=0.1)
    result = Trainer(model=model, args=arguments, train_dataset=data).train()
    assert result.global_step == 1, "it took another number of steps"
    assert not torch.equal(model.classifier.weight.cpu(), before), "the step changed nothing"
