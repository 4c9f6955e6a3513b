"""The records that explain the grid's failures, where two causes print the same message."""

import pytest

from test_explain import named, traceback
from torchmatrix.evidence.compatibility import bundled_judge

SITE = "/venv/lib/python3.11/site-packages/"
NO_SIX = "ModuleNotFoundError: No module named 'six'"
NO_DTENSOR = "ImportError: cannot import name 'DTensor' from 'torch.distributed.tensor'"
UNREADABLE = "OSError: Unable to load weights from pytorch checkpoint file for 'pytorch_model.bin'"


@pytest.mark.parametrize(
    ("error", "file", "failures"),
    [
        (NO_SIX, "transformers/models/flaubert/tokenization_flaubert.py", ["transformers-six"]),
        (NO_SIX, "torch/utils/tensorboard/summary.py", ["tensorboard-six"]),
        (NO_DTENSOR, "transformers/pytorch_utils.py", ["transformers-save-dtensor"]),
        (
            NO_DTENSOR,
            "transformers/distributed/sharding_utils.py",
            ["transformers5-device-mesh-torch-2-4"],
        ),
        (UNREADABLE, "transformers/modeling_utils.py", []),
    ],
)
def test_a_log_is_told_by_its_traceback(error, file, failures):
    assert [failure for failure, _ in named(traceback(error, SITE + file))] == failures


@pytest.mark.parametrize(
    ("error", "torch", "transformers", "failure"),
    [
        (NO_DTENSOR, "2.4.1", "4.52.4", "transformers-save-dtensor"),
        (NO_DTENSOR, "2.4.1", "5.14.1", "transformers5-device-mesh-torch-2-4"),
        (UNREADABLE, "1.11.0", "4.48.3", "transformers-weights-only-old-torch"),
        (UNREADABLE, "2.4.1", "4.48.3", None),
    ],
)
def test_a_cell_is_told_by_its_versions(error, torch, transformers, failure):
    found = bundled_judge().record_for(error, {"torch": torch, "transformers": transformers})
    assert (found and found.id) == failure
