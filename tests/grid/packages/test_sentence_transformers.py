"""The grid's checks of sentence-transformers."""

from torchmatrix_probe import case


@case(
    id="sentence-transformers-import",
    needs=["torch", "sentence-transformers", "transformers"],
    bare=True,
)
def test_import():
    """Its main names can be imported."""
    from sentence_transformers import CrossEncoder, SentenceTransformer  # noqa: F401


@case(
    id="sentence-transformers-encode",
    needs=["torch", "sentence-transformers", "transformers"],
    bare=True,
)
def test_encode():
    """A tiny BERT's embedding of a sentence is the mean of its tokens, even in a padded batch."""
    from pathlib import Path

    import torch
    from sentence_transformers import SentenceTransformer
    from transformers import BertConfig, BertModel, BertTokenizerFast

    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=8,
        hidden_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=8,
        max_position_embeddings=8,
    )
    bert = BertModel(config).eval()
    bert.save_pretrained("./bert")
    Path("bert/vocab.txt").write_text("[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nhello\nworld\n")
    BertTokenizerFast.from_pretrained("./bert").save_pretrained("./bert")

    found = SentenceTransformer("./bert", device="cpu").encode(["hello", "hello world"])
    expected = bert(torch.tensor([[2, 5, 3]]))[0].mean(1)[0]
    assert torch.allclose(torch.from_numpy(found[0]), expected, atol=1e-4), "the embedding is wrong"
