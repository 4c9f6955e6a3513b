"""The grid's checks of peft."""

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


@case(id="peft-import", needs=["torch", "peft", "transformers"], bare=True)
def test_import():
    """Its main names can be imported."""
    from peft import LoraConfig, PeftModel, get_peft_model  # noqa: F401


@case(id="peft-lora", needs=["torch", "peft", "transformers"], bare=True)
def test_lora():
    """LoRA on a tiny Llama takes a step, and gives the same output when it is loaded and merged."""
    import torch
    from peft import LoraConfig, PeftModel, get_peft_model

    config = LoraConfig(r=2, target_modules=["q_proj", "v_proj"], task_type="CAUSAL_LM")
    model, ids = get_peft_model(tiny_llama(), config), torch.tensor([[3, 4, 5]])
    before = model(input_ids=ids, labels=ids)
    before.loss.backward()
    torch.optim.SGD(model.parameters(), lr=1.0).step()
    trained = model(input_ids=ids).logits
    assert not torch.allclose(trained, before.logits, atol=1e-4), "the step changed nothing"

    model.save_pretrained("adapter")
    merged = PeftModel.from_pretrained(tiny_llama(), "adapter").merge_and_unload()
    assert torch.allclose(merged(ids).logits, trained, atol=1e-4), "the output changed"
