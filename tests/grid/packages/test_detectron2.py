"""The grid's checks of detectron2."""

from torchmatrix_probe import case


@case(id="detectron2-import", needs=["torch", "detectron2"], bare=True)
def test_import():
    """Its main names can be imported."""
    from detectron2 import model_zoo  # noqa: F401
    from detectron2.engine import DefaultPredictor, DefaultTrainer  # noqa: F401


@case(id="detectron2-faster-rcnn", needs=["torch", "detectron2"], bare=True)
def test_faster_rcnn():
    """A compiled op gives the right value, and a small Faster R-CNN takes a backward pass."""
    import torch
    from detectron2.config import get_cfg
    from detectron2.layers import nms_rotated
    from detectron2.modeling import build_model
    from detectron2.structures import Boxes, Instances
    from detectron2.utils.events import EventStorage

    boxes = torch.tensor([[5.0, 5, 10, 10, 0], [5, 5, 10, 10, 5], [30, 30, 4, 4, 0]])
    kept = nms_rotated(boxes, torch.tensor([0.5, 0.9, 0.7]), 0.5)
    assert kept.tolist() == [1, 2], kept

    torch.manual_seed(0)
    config = get_cfg()
    config.MODEL.DEVICE = "cpu"
    config.MODEL.PIXEL_STD = [57.0, 57.0, 57.0]
    config.MODEL.ROI_HEADS.BATCH_SIZE_PER_IMAGE = 4
    resnet = config.MODEL.RESNETS
    resnet.NORM, resnet.STEM_OUT_CHANNELS, resnet.RES2_OUT_CHANNELS = "BN", 4, 4
    resnet.WIDTH_PER_GROUP = 2
    model = build_model(config)
    truth = Instances(
        (64, 64), gt_boxes=Boxes(torch.tensor([[8.0, 8, 40, 40]])), gt_classes=torch.tensor([1])
    )
    with EventStorage():
        losses = model([{"image": torch.rand(3, 64, 64) * 255, "instances": truth}])
    sum(losses.values()).backward()
    gradient = model.proposal_generator.rpn_head.conv.weight.grad
    assert torch.isfinite(gradient).all(), "a gradient is not finite"
    assert gradient.any(), "the gradient is zero"
