"""What a comparison of numbers found."""

from dataclasses import dataclass, field
from typing import Literal

from torchmatrix.check.model import Plots
from torchmatrix.findings import Location

Stage = Literal[
    "data",
    "dtype",
    "weights",
    "layer",
    "gradient",
    "no gradient",
    "optimizer",
    "training",
    "generate",
]


@dataclass
class Difference:
    """The first place at which a model's numbers differ."""

    stage: Stage
    # A module's path, or `input`, `loss`, `optimizer` or `generate`.
    place: str
    message: str
    location: Location | None
    # The class of the layer, the transform or the optimizer.
    subject: str = ""
    certain: bool = True
    # False while rounding errors could still account for it.
    is_settled: bool = False
    # What follows from it, such as another generated text.
    effects: list[str] = field(default_factory=list)


@dataclass
class Numbers:
    """The outcome for one test or process, or for all of them."""

    differences: list[Difference] = field(default_factory=list)
    # What should have been compared and could not be, which leaves the verdict open.
    doubts: list[tuple[str, Location | None]] = field(default_factory=list)
    # What is random by nature and so was passed over, as phrases.
    passed_over: list[str] = field(default_factory=list)
    # By kind of event, how many were found equal.
    equal: dict[str, int] = field(default_factory=dict)
    plots: Plots = field(default_factory=Plots)
    # How many times the project ran, on both stacks together.
    runs: int = 2
    # By test, when the first run on the current stack last computed numbers that are equal.
    equal_until: dict[str, float] = field(default_factory=dict)

    @property
    def is_clean(self) -> bool:
        """Whether nothing differs and nothing is in doubt."""
        return not (self.differences or self.doubts)

    @property
    def has_compared(self) -> bool:
        """Whether any numbers were found equal or different."""
        return bool(self.differences or self.equal)
