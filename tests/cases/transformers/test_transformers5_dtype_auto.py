from torchmatrix_probe import case, known_failure

known_failure(
    id="transformers5-dtype-auto",
    title="from_pretrained keeps a checkpoint's half precision",
    kind="changed-default",
    signature=r"mat1 and mat2 must have the same dtype, but got "
    r"(Float and BFloat16|BFloat16 and Float)",
    cause="transformers 5 loads a model in the checkpoint's dtype, where it used to load "
    "float32. Its tensors then meet the float32 layers and inputs around it.",
    sources=[
        "https://github.com/filliptm/ComfyUI_FL-CosyVoice3/issues/6",
        "https://github.com/huggingface/transformers/issues/42805",
    ],
    triggers=[
        "transformers.AutoModel*.from_pretrained",
        "transformers.PreTrainedModel.from_pretrained",
    ],
    when=[
        "call: CausalLM|Llama|Mistral|Qwen|Gemma",
        r"not keyword: (torch_)?dtype|quantization_config|load_in_\dbit",
        r"not function: \.(float|half|bfloat16)\(\)|\.to\(.*(dtype|float)",
        r"not function: dtype[\s\S]*from_pretrained\(.*\*\*",
    ],
    move=["transformers<5"],
    other_causes=[
        (
            "Your code mixes dtypes in another way: autocast, a quantized layer, or a dtype that "
            "it asks for. It is this failure only on transformers 5, when from_pretrained was "
            "given no dtype and model.dtype is bfloat16."
        )
    ],
    context=[
        r"Loading weights: +\d+%",
        r"transformers/utils/output_capturing\.py",
        r"[Tt]ransformers( version)?[ :=v-]*5\.\d",
    ],
)


def tiny_bert_config():
    from transformers import BertConfig

    return BertConfig(
        vocab_size=16,
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=8,
        max_position_embeddings=8,
    )


def check_float32_head(torch, model):
    scores = torch.nn.Linear(8, 2)(model(torch.tensor([[1, 2, 3]]))[0])
    assert (scores.dtype, scores.shape) == (torch.float32, (1, 3, 2)), scores


@case(needs=["torch", "transformers"], fails_on=[{"transformers": ">=5"}], bare=True)
def test_no_dtype():
    """Load a bfloat16 checkpoint with no dtype, and put a float32 head on it."""
    import torch
    from transformers import BertModel

    BertModel(tiny_bert_config()).to(torch.bfloat16).save_pretrained("./bert")
    check_float32_head(torch, BertModel.from_pretrained("./bert"))


@case(
    "float",
    needs=["torch", "transformers"],
    bare=True,
    workaround="Call .float() on the loaded model.",
    cost="The weights take twice the memory, as they did in transformers 4.",
)
def test_convert():
    """Convert the model to float32 after loading."""
    import torch
    from transformers import BertModel

    BertModel(tiny_bert_config()).to(torch.bfloat16).save_pretrained("./bert")
    check_float32_head(torch, BertModel.from_pretrained("./bert").float())
