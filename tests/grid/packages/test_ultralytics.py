"""The grid's checks of ultralytics."""

from torchmatrix_probe import case


def stay_offline():
    import os

    os.environ.update(YOLO_OFFLINE="true", YOLO_AUTOINSTALL="false", YOLO_CONFIG_DIR=os.getcwd())


@case(id="ultralytics-import", needs=["torch", "ultralytics"], bare=True)
def test_import():
    """YOLO can be imported."""
    stay_offline()
    from ultralytics import YOLO  # noqa: F401


@case(id="ultralytics-detect", needs=["torch", "ultralytics"], bare=True)
def test_detect():
    """A random YOLO11n finds boxes in an image, and takes a backward pass."""
    stay_offline()
    import torch
    import numpy
    from ultralytics import YOLO

    torch.manual_seed(0)
    yolo = YOLO("yolo11n.yaml")
    outputs = yolo.model.train()(torch.rand(2, 3, 64, 64))
    tensors = torch.utils._pytree.tree_flatten(outputs)[0]
    sum(tensor.square().mean() for tensor in tensors).backward()
    assert torch.isfinite(next(yolo.model.parameters()).grad).all(), "a gradient is not finite"

    (found,) = yolo.predict(numpy.zeros((64, 64, 3), "uint8"), imgsz=64, conf=1e-9, device="cpu")
    boxes = found.boxes.xyxy
    assert len(boxes) > 0, "it found no box"
    assert ((boxes >= 0) & (boxes <= 64)).all(), "a box is outside the image"
