"""How well `check` compares numbers: python -m benchmarks.comparing silent|healthy|overhead

`silent` has a script for each known failure that changes numbers and raises no error, and
`healthy` has scripts that no upgrade should change. Names choose among the scripts.
"""

import resource
import sys
import tempfile
from pathlib import Path

from benchmarks.comparing.stacks import ScriptFailed, compare, environment, run
from torchmatrix.check.compare.comparer import Comparer
from torchmatrix.check.compare.model import Numbers
from torchmatrix.check.traced_uses import tracer

HERE = Path(__file__).parent
HEALTHY_PAIRS = [("1.9", "1.12"), ("1.12", "2.4"), ("2.4", "2.16")]
# The two stacks, and the stage and place at which the failure is.
SILENT = {
    "resize_antialias_default": ("2.1", "2.4", "data", "input"),
    "to_tensor_16_bit_png": ("2.1", "2.4", "data", "input"),
    "floor_divide_negatives": ("1.12", "2.1", "layer", "1"),
    "zero_grad_set_to_none": ("1.12", "2.1", "no gradient", "optimizer"),
    "clamp_gradient_at_bound": ("2.4", "2.16", "gradient", "1"),
    "sdpa_masked_row_nan": ("2.4", "2.16", "layer", "1"),
    "version_gate_two_digit_minor": ("2.4", "2.16", "layer", "1"),
    "gloo_reduce_scatter_avg": ("2.4", "2.16", "gradient", "0"),
    "trainer_grad_accum_loss_scale": ("2.1", "2.4", "gradient", "loss"),
    "trainer_grad_accum_divided_twice": ("2.1", "2.4+5.3", "gradient", "loss"),
    "transformers5_llama_tokenizer_spaces": ("2.4", "2.4+5.3", "data", "input"),
    "transformers5_chat_template_dict": ("2.4", "2.4+5.3", "data", "input"),
    "transformers5_nonpersistent_buffers": ("2.4", "2.4+5.3", "weights", "positions"),
    "transformers5_init_overwrites_weights": ("2.4", "2.4+5.3", "weights", "head"),
    "transformers5_rope_parameters_on_4": ("2.4", "2.4+5.3", "weights", "model.rotary_emb"),
    "transformers5_dtype_auto": ("2.4", "2.4+5.3", "dtype", "transformer.wte"),
    "dataloader_numpy_seed": ("1.7", "1.9", "data", "input"),
}


def shown(script: Path, current: str, candidate: str) -> Numbers:
    print(f"{script.stem}, {current} -> {candidate}: ", end="", flush=True)
    try:
        found = compare(script, current, candidate)
    except ScriptFailed as error:
        print(f"the script failed {error}")
        return Numbers()
    print(f"{found.runs} runs; equal: {found.equal}; passed over: {found.passed_over}")
    for each in found.differences:
        print(f"    {each.location} [{each.place}]{'' if each.certain else '?'} {each.message}")
    for why, location in found.doubts:
        print(f"    {location} unchecked: {why}")
    return found


def silent(names: list[str]) -> bool:
    located = 0
    for name in names or SILENT:
        current, candidate, *place = SILENT[name]
        found = shown(HERE / "silent" / f"{name}.py", current, candidate).differences
        located += bool(found) and all([each.stage, each.place] == place for each in found)
    print(f"{located} of {len(names or SILENT)} were caught and located")
    return located == len(names or SILENT)


def healthy(names: list[str]) -> bool:
    scripts = [it for it in sorted(HERE.glob("healthy/*.py")) if it.stem in (names or [it.stem])]
    found = [shown(script, *pair) for pair in HEALTHY_PAIRS for script in scripts]
    clean = sum(each.is_clean and each.has_compared for each in found)
    print(f"{clean} of {len(found)} were found the same, with nothing left open")
    return clean == len(found)


def overhead(names: list[str]) -> bool:
    """The CPU time of a run alone, and with the recorder and the tracer of names."""

    def timed(*observers) -> float:
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        run(script, "2.4", *observers, must_pass=True)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    environment("2.4")
    worst = 0.0
    for script in (it for it in sorted(HERE.glob("long/*.py")) if it.stem in (names or [it.stem])):
        with tempfile.TemporaryDirectory() as folder:
            bare, recorded = (
                timed(),
                timed(Comparer(Path(folder), print).current, tracer(Path(folder))),
            )
            size = sum(each.stat().st_size for each in Path(folder).rglob("*")) / 1e6
        worst = max(worst, recorded / bare - 1)
        print(f"{script.stem}: {bare:.1f} s, {recorded:.1f} s recorded", end=" ")
        print(f"({recorded / bare - 1:+.0%}), {size:.1f} MB")
    return worst < 0.3


if __name__ == "__main__":
    kinds = {each.__name__: each for each in (silent, healthy, overhead)}
    if not sys.argv[1:] or sys.argv[1] not in kinds:
        sys.exit(__doc__)
    sys.exit(0 if kinds[sys.argv[1]](sys.argv[2:]) else 1)
