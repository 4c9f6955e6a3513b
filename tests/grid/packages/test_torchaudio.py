"""The grid's checks of torchaudio."""

from torchmatrix_probe import case


@case(id="torchaudio-import", needs=["torch", "torchaudio"], bare=True)
def test_import():
    """Its main names can be imported."""
    from torchaudio import functional, transforms  # noqa: F401


@case(id="torchaudio-signal", needs=["torch", "torchaudio"], bare=True)
def test_signal():
    """A spectrogram finds a tone, and lfilter, which is compiled, gives the right response."""
    import math

    import torch
    import torchaudio

    tone = torch.sin(2 * math.pi * torch.arange(256) / 8)
    peak = torchaudio.transforms.Spectrogram(n_fft=64)(tone).mean(-1).argmax().item()
    assert peak == 8, f"the tone is in bin {peak}"
    pulse, feedback, gain = (
        torch.tensor([1.0, 0, 0]),
        torch.tensor([1, -0.5]),
        torch.tensor([1.0, 0]),
    )
    response = torchaudio.functional.lfilter(pulse, feedback, gain)
    assert response.tolist() == [1, 0.5, 0.25], response
