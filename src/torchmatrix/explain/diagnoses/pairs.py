"""An error on releases that the grid saw fail together."""

from torchmatrix.catalogue.squeezing import squeezed
from torchmatrix.evidence.compatibility import Reason, bundled_judge, in_words
from torchmatrix.evidence.nearest_working import Alternative, working_alternatives
from torchmatrix.explain import moves
from torchmatrix.explain.scene import Scene
from torchmatrix.explain.symptoms import Diagnosis


def failed_together(scene: Scene, error: str, *, is_unexplained: bool) -> Diagnosis | None:
    """The grid's own error, or for any error that `is_unexplained`, a pair that is broken."""
    judge = bundled_judge()
    sure = {n: v for n, v in scene.versions.items() if n not in scene.unsure}
    faults = list(judge.failed_checks(sure))
    same = [each for each in faults if _is_its_error(each[0], error)]
    broken = [each for each in faults if each[0].status == "broken" and is_unexplained]
    if not (same or broken):
        return None
    reason, own = (same or broken)[0]
    ways = working_alternatives(own, judge)
    fix, *others = [_line(way, scene) for way in ways] or [moves.DOCTOR]
    return Diagnosis(
        id=f"fails-together[{reason.package}]",
        title=f"{in_words(own, ['torch', reason.package])} is known to fail",
        cause=reason.message,
        fix=fix,
        certain=bool(same),
        alternatives=others,
        other_causes=["The error in the log is another one, so it may have another cause."],
        move=[f"{name}=={version}" for way in ways[:1] for name, version in way.moved.items()],
    )


def _is_its_error(reason: Reason, error: str) -> bool:
    """The grid puts the file that raised an error after it, in brackets."""
    message = reason.error.rpartition(" (")[0] or reason.error
    # An exception with no message says nothing of its cause.
    return ": " in message and squeezed(message) in squeezed(error)


def _line(way: Alternative, scene: Scene) -> str:
    if "torch" in way.moved:
        return moves.torch_line(scene, way.moved["torch"])
    return moves.pip(scene, *str(way).split(), *way.extra_pins)
