"""The grid's checks of torchcodec."""

import re
from contextlib import contextmanager

from torchmatrix_probe import case


@contextmanager
def only_the_error_of_our_ffmpeg():
    """torchcodec tries a library for each FFmpeg, and lists every error after a page of advice."""
    try:
        yield
    except RuntimeError as error:
        own = re.search(r"FFmpeg version 7:(.*?)FFmpeg version 6:", str(error), re.S)
        if not own:
            raise
        first = re.search(r"^\w+Error: .*", own[1], re.M)
        raise RuntimeError(
            f"Could not load libtorchcodec: {first[0] if first else own[1]}"
        ) from None


@case(id="torchcodec-import", needs=["torch", "torchcodec"], bare=True)
def test_import():
    """It can be imported."""
    with only_the_error_of_our_ffmpeg():
        from torchcodec import decoders  # noqa: F401


@case(id="torchcodec-decode", needs=["torch", "torchcodec"], bare=True)
def test_decode():
    """It decodes a video of a black frame, a grey one and a white one."""
    from pathlib import Path

    from torchcodec import decoders

    frames = (b"FRAME\n" + bytes([luma]) * 64 * 64 + b"\x80" * 64 * 32 for luma in (16, 126, 235))
    Path("video.y4m").write_bytes(b"YUV4MPEG2 W64 H64 F25:1 Ip A1:1 C420jpeg\n" + b"".join(frames))
    decoder = getattr(decoders, "VideoDecoder", None) or decoders.SimpleVideoDecoder
    with only_the_error_of_our_ffmpeg():
        video = decoder("video.y4m")
    shades = [round(video[at].float().mean().item() / 127.5) for at in range(len(video))]
    assert shades == [0, 1, 2], shades
