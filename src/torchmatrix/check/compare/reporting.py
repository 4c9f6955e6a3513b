"""Put a comparison of numbers into a check's answer, with the known change that explains it."""

from collections.abc import Collection

from torchmatrix.check.compare.model import Difference, Numbers, Stage
from torchmatrix.check.model import Check, counted, is_accepted
from torchmatrix.findings import Finding, Unchecked
from torchmatrix_probe.records.case_id import CaseId

NUMBERS = "numbers"

# Where each known failure that raises no error first shows.
SHOWS_IN: dict[str, tuple[Stage, ...]] = {
    "clamp-gradient-at-bound": ("gradient",),
    "dataloader-numpy-seed": ("data",),
    "floor-divide-negatives": ("layer", "data"),
    "gloo-reduce-scatter-avg": ("gradient",),
    "resize-antialias-default": ("data", "layer"),
    "sdpa-masked-row-nan": ("layer",),
    "to-tensor-16-bit-png": ("data",),
    "trainer-grad-accum-divided-twice": ("gradient",),
    "trainer-grad-accum-loss-scale": ("gradient",),
    "transformers5-chat-template-dict": ("data",),
    "transformers5-dtype-auto": ("dtype",),
    "transformers5-init-overwrites-weights": ("weights",),
    "transformers5-llama-tokenizer-spaces": ("data",),
    "transformers5-nonpersistent-buffers": ("weights",),
    "transformers5-rope-parameters-on-4": ("weights",),
    "version-gate-two-digit-minor": ("data", "layer"),
    "zero-grad-set-to-none": ("no gradient",),
}
_COUNTED = {
    "call": "model call",
    "generate": "generation",
    "transform": "transform call",
    "batch": "input batch",
    "backward": "gradient computation",
    "step": "optimizer step",
}


def add_numbers(check: Check, numbers: Numbers, accepted: Collection[str]) -> None:
    """Add the differences as breaks, and what could not be compared as unchecked."""
    check.compared, check.plots = numbers.has_compared, numbers.plots
    findings: dict[object, Finding] = {}
    for each in numbers.differences:
        findings.setdefault((each.place, each.location), _finding(each, check))
    check.breaks += findings.values()
    check.unchecked += [Unchecked(NUMBERS, why, location=place) for why, place in numbers.doubts]
    if numbers.is_clean and not numbers.has_compared:
        add_nothing_compared(
            check, "your code called no torch module and made no backward pass on both stacks"
        )
    if not numbers.has_compared:
        return
    equal = [
        counted(numbers.equal[kind], noun).replace("batchs", "batches")
        for kind, noun in _COUNTED.items()
        if kind in numbers.equal
    ]
    same = f"the same in {', '.join(equal)}; " if equal and not findings else ""
    check.checked.append(f"your numbers ({same}{numbers.runs} runs)")
    check.not_checked += numbers.passed_over
    if any(is_accepted(each.id, accepted) for each in findings.values()):
        check.not_checked.append("the numbers that follow from an accepted difference")


def add_nothing_compared(check: Check, why: str) -> None:
    """Leave the verdict open, since passing says nothing of the numbers."""
    message = f"no numbers were compared: {why}. With --no-compare, passing is enough"
    check.unchecked.append(Unchecked(NUMBERS, message))


def _finding(difference: Difference, check: Check) -> Finding:
    name, cause = f"numbers-differ[{difference.place}]", _cause(difference, check)
    effects = list(difference.effects)
    if cause:
        place = f" at {cause.location}" if cause.location else ""
        place += ", which the upgrade fixes" if cause in check.fixes else ""
        is_here = cause.location and cause.location.whole_line == difference.location
        how = "likely" if is_here or difference.stage in ("dtype", "no gradient") else "possible"
        effects.append(f"{how} cause: {cause.message} [{cause.id}]{place}")
    ours = f"If the change is harmless, add --accept '{name}' or a --tolerance."
    fixes = [*(cause.advice if cause and cause not in check.fixes else []), ours]
    return Finding(
        name,
        difference.message,
        fixes[0],
        "numbers",
        evidence="measured",
        location=difference.location,
        certain=difference.certain,
        other_fixes=tuple(fixes[1:]),
        effects=tuple(effects),
    )


def _cause(difference: Difference, check: Check) -> Finding | None:
    """Of the changes that the move brings and the code meets, the nearest that shows this way."""
    # No other known failure changes a dtype, so that one need not be seen in the code.
    unseen = check.folded if difference.stage == "dtype" else []
    fitting = [
        each
        for each in (*check.breaks, *check.fixes, *unseen)
        if difference.stage in SHOWS_IN.get(CaseId.parse(each.id).failure, ())
        or _is_its_changed_default(each, difference)
    ]
    here = difference.location
    return min(
        fitting,
        key=lambda each: (
            not (here and each.file == here.file),
            abs((each.line or 0) - (here.line if here else 0)),
        ),
        default=None,
    )


def _is_its_changed_default(finding: Finding, difference: Difference) -> bool:
    """Whether it is on the same line, or is of the class that differs, or bears on the data."""
    kind, _, name = finding.id.rstrip("]").partition("[")
    if kind != "default-changed":
        return False
    parts = name.partition(":")[0].split(".")
    is_here = finding.location and finding.location.whole_line == difference.location
    is_about_data = difference.stage == "data" and {"transforms", "data"} & set(parts)
    subject = "zero_grad" if difference.stage == "no gradient" else difference.subject
    return bool(is_here or is_about_data or subject == parts[-1])
