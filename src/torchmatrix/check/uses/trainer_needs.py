"""What transformers' Trainer demands at run time, and no installer sees."""

from collections.abc import Collection, Iterator, Mapping

from packaging.version import Version

from torchmatrix.check.model import at_use
from torchmatrix.findings import Finding
from torchmatrix.uses.outcomes import Side
from torchmatrix.versions import within

# ACCELERATE_MIN_VERSION in transformers' source. Only its `torch` extra asks for it.
_LEAST_ACCELERATE = {">=5": "1.1.0", ">=4.45": "0.26.0", ">=4.38": "0.21.0"}
_TRAINING = ("Trainer", "Seq2SeqTrainer", "TrainingArguments", "Seq2SeqTrainingArguments")


def findings(current: Side | None, candidate: Side, guessed: Collection[str]) -> Iterator[Finding]:
    """A break at the first place that sets up training, if accelerate has become too old for it.

    `guessed` names the packages whose versions nothing states.
    """
    versions = candidate.facts.versions
    least = _unmet(versions)
    if not least or {"accelerate", "transformers"} & {*guessed}:
        return
    if current and _unmet(current.facts.versions) == least:
        return
    for use in candidate.uses:
        route = use.lookup.route
        is_made = use.kind in ("call", "base") and route[0] == "transformers"
        if is_made and route[-1] in _TRAINING and candidate.facts.runs(use.guard):
            message = (
                f"training with transformers {versions['transformers']} needs accelerate>={least},"
                f" not {versions['accelerate']}"
            )
            fix = f"Use accelerate>={least}."
            yield at_use(use.location, "demand-fails[accelerate]", message, fix, "inferred")
            return


def _unmet(versions: Mapping[str, str]) -> str:
    """The least accelerate that this transformers takes, if the stack's is older."""
    if "accelerate" in versions and "transformers" in versions:
        for releases, least in _LEAST_ACCELERATE.items():
            if within(releases, [versions["transformers"]]):
                return least if Version(versions["accelerate"]) < Version(least) else ""
    return ""
