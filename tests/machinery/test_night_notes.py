"""benchmarks/replay.py in small: one night finds who a release breaks, with no record."""

from tiny_checkout import SUBJECT, Checkout, transformers
from tiny_wheels import wheel
from torchmatrix.results.release_notes import read_notes

CHECK = """
from torchmatrix_probe import case
@case(id="base-import", needs=["transformers", "base"], bare=True)
def test_it():
    import base
"""


def test_a_night_reports_a_break_and_who_breaks_through_it(user, index, tmp_path_factory):
    checkout = Checkout(user, index, tmp_path_factory)
    index.wheels += [
        transformers("4.0.1", "def script(f): ..."),
        transformers("4.1.0"),
        wheel("base", "1.0", code="import transformers\n\ntransformers.script(len)\n"),
        wheel("above", "1.0", code="import base\n", requires=["base"]),
    ]
    tables = (f'[subjects.{it}]\ncore = ["base-import"]\n' for it in ("base", "above"))
    user.write("tests/grid/grid.toml", SUBJECT + "".join(tables))
    user.write("tests/grid/test_base.py", CHECK)
    # `above` is not measured, as detectron2 cannot be on a new torch.
    answer = user.type("night", "transformers", "base", "above", "--no-map", "--only=above<1")
    for said in (
        "## transformers 4.1.0 breaks base and above.",
        "Measured: it is broken on transformers 4.1.0, and worked on 4.0.1",
        "`transformers.script` does not exist, at `base/__init__.py:3`",
        "above 1.0 cannot import `above`, through base.",
    ):
        assert said in answer.stdout, answer
    assert read_notes(checkout.knowledge.notes)[0].version == "4.1.0"
