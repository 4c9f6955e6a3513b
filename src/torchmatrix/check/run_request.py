"""The options of `check` that only a real run acts on."""

from collections.abc import Sequence
from dataclasses import dataclass

from torchmatrix.check.check_request import CheckRequest


@dataclass(frozen=True)
class RunRequest(CheckRequest):
    """A request with its checkpoints, and its limits on time and memory."""

    checkpoints: Sequence[str] = ()
    trusts_checkpoints: bool = False
    # The timed runs on each stack. None leaves it to the command's length and the noise.
    repeat: int | None = None
    max_slowdown: float | None = None
    max_memory_growth: float | None = None

    @classmethod
    def of(cls, request: CheckRequest) -> "RunRequest":
        """The same request, with the defaults for the options that it lacks."""
        return cls(**vars(request))
