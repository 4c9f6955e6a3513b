from torchmatrix_probe import case, known_failure

known_failure(
    id="resize-antialias-default",
    title="Resize gives other pixels for the same tensor",
    kind="silent-wrong",
    signature=r"Resize antialiased a tensor without being asked",
    cause=(
        "torchvision 0.17 made antialias=True the default for tensors, to agree with PIL "
        "images. A model that was trained on tensors shrunk by an earlier version gets "
        "different input, with no warning."
    ),
    sources=["https://github.com/pytorch/vision/issues/7949"],
    triggers=[
        "torchvision.transforms.Resize",
        "torchvision.transforms.RandomResizedCrop",
        "torchvision.transforms.functional.resize",
    ],
    when=[
        "not keyword: antialias",
        r"function: ToTensor\(\)[^\]]*Resize|\Adef forward\(|(read|decode)_image\(",
    ],
    move=["torchvision<0.17"],
    fixes=[
        {
            "add": "antialias=False",
            "unsafe": "that keeps the old pixels, and a model trained on PIL images wants the new",
        }
    ],
)


def check_a_thin_line(resize):
    import torch

    image = torch.zeros(1, 8, 8)
    image[:, :, 0] = 1
    small = resize(image)
    assert small.shape == (1, 2, 2)
    # Plain bilinear reads columns 1, 2, 5 and 6 only.
    assert small.max().item() == 0, f"Resize antialiased a tensor without being asked: {small}"


@case(needs=["torch", "torchvision"], fails_on=[{"torchvision": ">=0.17"}], bare=True)
def test_default():
    """Resize((2, 2)) on a tensor gives the pixels that it used to."""
    from torchvision import transforms

    check_a_thin_line(transforms.Resize((2, 2)))


@case(
    "explicit",
    needs=["torch", "torchvision>=0.10"],
    bare=True,
    workaround="Pass the antialias used in training: False, for tensors before 0.17.",
    cost="The argument exists from torchvision 0.10.",
)
def test_explicit():
    """Resize((2, 2), antialias=False)."""
    from torchvision import transforms

    check_a_thin_line(transforms.Resize((2, 2), antialias=False))
