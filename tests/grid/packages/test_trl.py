"""The grid's checks of trl."""

from torchmatrix_probe import case


def tiny_llama():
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
    )
    return LlamaForCausalLM(config)


@case(id="trl-import", needs=["torch", "trl", "transformers"], bare=True)
def test_import():
    """Its main names can be imported."""
    from trl import DPOTrainer, SFTConfig, SFTTrainer  # noqa: F401


@case(id="trl-sft", needs=["torch", "trl", "transformers"], bare=True)
def test_sft():
    """SFTTrainer takes one step with a tiny Llama."""
    import torch
    from datasets import Dataset
    from tokenizers import Tokenizer, models, pre_tokenizers
    from transformers import PreTrainedTokenizerFast
    from trl import SFTConfig, SFTTrainer

    vocabulary = {"<pad>": 0, "<unk>": 1, "</s>": 2, "hello": 3, "world": 4}
    words = Tokenizer(models.WordLevel(vocabulary, unk_token="<unk>"))
    words.pre_tokenizer = pre_tokenizers.Whitespace()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>", eos_token="</s>")
    model = tiny_llama()
    before = model.lm_head.weight.detach().clone()
    settings = SFTConfig(
        output_dir="trained",
        max_steps=1,
        learning_rate=0.1,
        use_cpu=True,
        bf16=False,
        report_to=[],
        save_strategy="no",
    )
    data = Dataset.from_dict({"text": ["hello world", "world hello hello"]})
    SFTTrainer(model=model, args=settings, train_dataset=data, processing_class=tokenizer).train()
    assert torch.isfinite(model.lm_head.weight).all(), "a weight is not finite"
    assert not torch.equal(model.lm_head.weight, before), "the step changed nothing"
