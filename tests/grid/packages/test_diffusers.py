"""The grid's checks of diffusers."""

from torchmatrix_probe import case


def tiny_unet():
    import torch
    from diffusers import UNet2DConditionModel

    torch.manual_seed(0)
    return UNet2DConditionModel(
        sample_size=64,
        block_out_channels=(8,),
        layers_per_block=1,
        down_block_types=("CrossAttnDownBlock2D",),
        up_block_types=("CrossAttnUpBlock2D",),
        cross_attention_dim=8,
        attention_head_dim=2,
        norm_num_groups=2,
    )


@case(id="diffusers-import", needs=["torch", "diffusers"], bare=True)
def test_import():
    """Its main names can be imported."""
    from diffusers import AutoencoderKL, DiffusionPipeline, UNet2DConditionModel  # noqa: F401


@case(id="diffusers-training-step", needs=["torch", "diffusers"], bare=True)
def test_training_step():
    """A tiny UNet takes a backward pass on a noised image, and is saved and loaded."""
    import torch
    from diffusers import DDPMScheduler

    unet = tiny_unet()
    noise, step, text = torch.randn(1, 4, 4, 4), torch.tensor([5]), torch.randn(1, 2, 8)
    noised = DDPMScheduler().add_noise(torch.zeros_like(noise), noise, step)
    predicted = unet(noised, step, text).sample
    torch.nn.functional.mse_loss(predicted, noise).backward()
    assert torch.isfinite(unet.conv_in.weight.grad).all(), "a gradient is not finite"

    unet.save_pretrained("unet")
    loaded = type(unet).from_pretrained("unet")
    assert torch.allclose(loaded(noised, step, text).sample, predicted, atol=1e-5), (
        "the output changed"
    )


@case(id="diffusers-stable-diffusion", needs=["diffusers", "torch>=2.4", "transformers"], bare=True)
def test_stable_diffusion():
    """A tiny Stable Diffusion makes an image, with a text encoder from transformers."""
    # Before torch 2.4 only transformers 4 works, and it needs an older huggingface-hub.
    import torch
    from diffusers import AutoencoderKL, DDIMScheduler, StableDiffusionPipeline
    from tokenizers import Tokenizer, models
    from transformers import CLIPTextConfig, CLIPTextModel, PreTrainedTokenizerFast

    unet = tiny_unet()
    words = Tokenizer(models.WordLevel({"<pad>": 0, "cat": 1, "dog": 2}, unk_token="<pad>"))
    text = CLIPTextConfig(
        vocab_size=4,
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=2,
        bos_token_id=0,
        eos_token_id=3,
    )
    pipeline = StableDiffusionPipeline(
        vae=AutoencoderKL(block_out_channels=(8,), norm_num_groups=2),
        text_encoder=CLIPTextModel(text),
        tokenizer=PreTrainedTokenizerFast(
            tokenizer_object=words, pad_token="<pad>", model_max_length=4
        ),
        unet=unet,
        scheduler=DDIMScheduler(steps_offset=1, clip_sample=False),
        safety_checker=None,
        feature_extractor=None,
        requires_safety_checker=False,
    )
    latents = torch.randn(1, 4, 8, 8)
    settings = {"height": 8, "width": 8, "num_inference_steps": 2, "output_type": "pt"}
    cat, dog = (pipeline(it, latents=latents, **settings).images for it in ("cat", "dog"))
    assert cat.shape == (1, 3, 8, 8), "the image has another size"
    assert torch.isfinite(cat).all(), "the image is not finite"
    assert not torch.equal(cat, dog), "the prompt changed nothing"
