"""How recordings are judged and reported. tests/real makes such recordings with real torch."""

import json
import math
import re
from array import array
from base64 import b64encode

import pytest
from hypothesis import given
from hypothesis import strategies as st

from in_process import typed
from torchmatrix.check.compare.comparer import Comparer
from torchmatrix.check.compare.reporting import SHOWS_IN, add_numbers
from torchmatrix.check.model import Check
from torchmatrix.check.output import github, text
from torchmatrix.check.output.html_page import as_html
from torchmatrix.check.output.json_document import as_json
from torchmatrix.evidence.knowledge import bundled_knowledge
from torchmatrix.findings import Finding, Location
from torchmatrix_probe.compare import storage
from torchmatrix_probe.compare.pairing import guess_names, pair_values
from user import PYTHON


def tensor(*values, dtype="float32", **more):
    """A small tensor's sketch is its values."""
    packed = b64encode(array("f" if "float" in dtype else "d", values).tobytes()).decode()
    shape = [len(values)]
    return {"dtype": dtype, "shape": shape, "sketch": packed, "nans": 0, "infinite": 0, **more}


def layer(output, given=1.0, caller=""):
    place = {"name": "Linear", "file": "model.py", "line": 7, "caller": caller}
    return {**place, "input": tensor(given), "output": tensor(output)}


def call(output=1.0, **more):
    event = {"kind": "call", "key": "call", "name": "Net", "model": "0", "test": "", "time": 5.0}
    event |= {"file": "train.py", "line": 3, "updates": 0, "is_needed": True}
    return event | {"inputs": {"0": tensor(1.0)}, "outputs": {"0": tensor(output)}} | more


def losses(*values):
    place = {"kind": "loss", "file": "train.py", "line": 4}
    return [{**place, "key": f"loss {n}", "value": value} for n, value in enumerate(values)]


def generation(tokens, lead=1.0, logit=1.0, **more):
    steps = [tensor(logit, leads=[lead])] * 2
    outputs = {"tokens": tensor(*tokens, dtype="int64") | {"shape": [1, len(tokens)]}}
    texts = [" ".join(map(["the", "cat", "dog", "sat"].__getitem__, tokens))]
    return call(kind="generate", tokens=[tokens], texts=texts, steps=steps, outputs=outputs, **more)


@pytest.fixture
def compare(tmp_path):
    """Compares events. Unless told otherwise, a stack computes the same in each of its runs."""

    def record(events):
        def run(observer):
            lines = [json.dumps(each) + "\n" for each in events[observer.settings["mode"]]]
            (observer.folder / "one.jsonl").write_text("".join(lines))

        return run

    def check(before, after, plain=None, noisy=None, tolerance=None, accept=(), breaks=()):
        current = record({"plain": plain or before, "reference": before, "noisy": noisy or before})
        candidate = record({"plain": after, "replay": after})
        comparer = Comparer(tmp_path, current, tolerance)
        current(comparer.current)
        candidate(first := comparer.new_candidate())
        answer = Check({}, {}, ran=True, breaks=list(breaks))
        add_numbers(answer, comparer.compare(first, candidate), accept)
        answer.settle(accept)
        return answer

    return check


def ids(check):
    return [each.id for each in check.breaks]


def runs(check):
    return int(re.search(r"(\d) runs", check.checked[0])[1])


def test_rounding_is_no_difference_and_costs_no_further_run(compare):
    check = compare([call(1.0)], [call(1.00001)])
    assert (check.verdict, check.compared, runs(check)) == ("safe", True, 2)


def test_the_first_layer_is_named_and_not_one_whose_difference_goes_away(compare):
    def model(laid_out, second):
        layers = {"a.inner": layer(laid_out, caller="a"), "a": layer(1.0), "b": layer(second)}
        return [call(second, layers=layers | {"c": layer(second, given=second)})]

    check = compare(model(1.0, 1.0), model(-1.0, 1.1))
    [found] = check.breaks
    assert (found.id, found.location) == ("numbers-differ[b]", Location("model.py", 7))
    assert "differs by 10%, where float32 allows 0.01%" in found.message
    assert (check.verdict, runs(check)) == ("breaks", 5)
    assert compare(model(1.0, 1.0), model(-1.0, 1.0)).verdict == "safe"


def test_a_difference_can_be_accepted_or_given_a_tolerance(compare):
    sides = [call(1.0)], [call(1.02)]
    assert compare(*sides, tolerance=0.01).verdict == "breaks"
    assert compare(*sides, tolerance=0.05).verdict == "safe"
    accepted = compare(*sides, accept=["numbers-differ[Net]"])
    assert accepted.verdict == "safe"
    assert "follow from an accepted difference" in text.of_check(accepted)


def test_noise_excuses_a_small_difference_and_leaves_a_large_one_open(compare):
    assert compare([call(1.0)], [call(1.02)], noisy=[call(0.99)]).verdict == "safe"
    assert compare([call(1.0)], [call(1.2)], noisy=[call(0.99)]).verdict == "breaks"
    assert compare([call(1.0)], [call(2.0)], noisy=[call(3.0)]).verdict == "could not tell"


def test_random_weights_may_differ_and_loaded_ones_may_not(compare):
    def model(value, **marks):
        weights = {"head.weight": tensor(value, **{"was_saved": False, **marks})}
        return [call(weights=weights, has_saved=True)]

    replayed = model(2.0, is_replayed=True)
    assert compare(model(1.0, is_random=True), replayed, plain=model(3.0)).verdict == "safe"
    for loaded in (model(1.0), model(1.0, is_random=True, was_saved=True)):
        check = compare(loaded, replayed, plain=model(1.0))
        assert (ids(check), runs(check)) == (["numbers-differ[head]"], 4)


def test_random_weights_that_could_not_be_replayed_leave_the_verdict_open(compare):
    before = call(1.0, weights={"old.weight": tensor(1.0, is_random=True, was_saved=False)})
    check = compare([before], [call(2.0, weights={"new.gain": tensor(2.0)})])
    assert (check.verdict, ids(check)) == ("could not tell", [])


def test_data_is_blamed_once_and_explained_by_the_known_change(compare):
    def script(pixel):
        inputs = {"0": tensor(pixel)}
        return [call(pixel, inputs=inputs), call(pixel, inputs=inputs, key="next", model="1")]

    known = [
        Finding(name, "A title", "Its fix.", location=Location("train.py", line), certain=False)
        for name, line in (("clamp-gradient-at-bound", 3), ("resize-antialias-default", 1))
    ]
    [found] = compare(script(1.0), script(2.0), breaks=known).sure_breaks
    assert (found.id, found.fix) == ("numbers-differ[input]", "Its fix.")
    assert "possible cause: A title [resize-antialias-default] at train.py:1" in found.effects


def test_pixels_may_differ_by_less_than_half_a_grey_level(compare):
    def images(value):
        return [call(inputs={"0": tensor(value / 255, level=1 / 255)})]

    assert compare(images(200), images(200.3)).verdict == "safe"
    assert ids(compare(images(200), images(201))) == ["numbers-differ[input]"]


def test_a_float32_loss_has_the_tolerance_of_the_bfloat16_model_before_it(compare):
    def script(dtype, loss):
        backward = call(loss, kind="backward", key="backward", gradients={})
        return [call(outputs={"0": tensor(1.0, dtype=dtype)}), backward]

    assert compare(script("bfloat16", 1.0), script("bfloat16", 1.002)).verdict == "safe"
    assert ids(compare(script("float32", 1.0), script("float32", 1.002))) == [
        "numbers-differ[loss]"
    ]


def test_training_is_compared_beyond_its_first_steps(compare):
    def script(loss=0.5, weight=2.0, nans=0):
        weights = {"a.weight": tensor(weight, is_random=True, was_saved=False, nans=nans)}
        weights["a.weight"]["is_replayed"] = True
        trained = call(key="trained", updates=20, weights=weights, has_saved=False)
        return [call(), *losses(1.0, 0.9, 0.8, 0.7, loss), trained]

    for other in (script(0.6), script(math.nan)):
        assert ids(compare(script(), other)) == ["numbers-differ[loss]"]
    for other in (script(weight=2.2), script(nans=1)):
        assert ids(compare(script(), other)) == ["numbers-differ[a]"]
    assert compare(script(), script(0.6, 2.2), noisy=script(0.55, 2.1)).verdict == "safe"


def test_a_lost_output_and_another_scale_of_random_weights_are_to_review(compare):
    def model(value):
        weight = tensor(*[value] * 64, is_random=True, was_saved=False, is_replayed=True)
        weight |= {"shape": [8, 8], "is_a_buffer": True}
        return [call(weights={"a.weight": weight}, has_saved=False)]

    both = call(outputs={"0": tensor(1.0), "1": tensor(1.0, 2.0)})
    assert ids(compare([both], [call()])) == ["numbers-differ[Net]"]
    [found] = compare(model(0.02), model(2.0), plain=model(0.021)).to_review
    assert found.id == "numbers-differ[a]"


def test_a_late_change_of_the_learning_rate_is_a_break(compare):
    def script(rate):
        return [call(), call(kind="rates", key="rates", rates=[rate], count=49)]

    assert ids(compare(script(0.1), script(0.11))) == ["numbers-differ[optimizer]"]
    assert compare(script(0.1), script(0.01), noisy=script(0.01)).verdict == "safe"


def test_other_tokens_are_shown_as_text_unless_they_were_a_tie_or_sampled(compare):
    one, other = [0, 1, 3], [0, 2, 3]
    [found] = compare([generation(one)], [generation(other)]).breaks
    assert found.effects == ("generated before: 'the cat sat'", "generated now: 'the dog sat'")
    tie = compare([generation(one, lead=1e-6)], [generation(other, logit=1.00001)])
    assert (tie.verdict, tie.not_checked) == ("safe", ["tokens after a tie within rounding"])
    even, skewed = tensor(0.5, 0.5), tensor(0.9, 0.1)
    sampled = [generation(one, probabilities=even)]
    assert compare(sampled, [generation(other, probabilities=even)]).verdict == "safe"
    assert compare(sampled, [generation(other, probabilities=skewed)]).verdict == "breaks"


def test_a_model_that_only_one_stack_calls_is_never_safe(compare):
    check = compare([call(), call(key="next", model="1")], [call()])
    assert check.verdict == "could not tell"


def test_a_fault_of_the_recorder_and_a_full_disk_limit_are_told(tmp_path, monkeypatch):
    comparer = Comparer(tmp_path, print)
    candidate = comparer.new_candidate()
    full, faulty = (storage.Run(each.folder, "plain", "") for each in (comparer.current, candidate))
    monkeypatch.setattr(storage, "MOST_EVENT_BYTES", 5000)
    file = full.claim("a test", ".jsonl")
    for _ in range(100):
        full.write(file, call(is_needed=False))
    with faulty.guarded():
        raise ValueError("a private tensor")
    assert 0 < file.stat().st_size <= 5000
    limit, fault = (why for why, _ in comparer.compare(candidate, print).doubts)
    assert "reached its limit" in limit
    assert "ValueError" in fault
    assert "private" not in fault


def test_reports_have_both_plots_and_no_tensor(compare):
    def script(output):
        layers = {"<b>\n```": layer(output)}
        return [
            call(output, layers=layers, inputs={"0": tensor(1234.5)}),
            *losses(output, output / 2),
        ]

    check = compare(script(1.0), script(math.pi))
    page, comment = as_html(check), github.markdown(check)
    assert (page.count("<svg"), page.count("<polyline"), page.count("<b>")) == (2, 2, 0)
    assert re.search(r"^    <b> ``` \|█+ *\| 210% !$", comment, re.M)
    assert re.search(r"^    candidate +\S+ +3.142 -> 1.571$", comment, re.M)
    for report in (page, comment, as_json(check), text.of_check(check, verbose=True)):
        assert "1234" not in report
        assert tensor(1234.5)["sketch"] not in report


def test_a_tuple_is_paired_with_the_dictionary_that_replaces_it():
    small, large = tensor(1.0), tensor(1.0, 2.0)
    pairs = pair_values({"0": small, "1": large}, {"loss": small, "logits": large})
    assert pairs == {"0": "loss", "1": "logits"}
    assert pair_values({"token_type_ids": small}, {"position_ids": small}) == {}


TENSORS = st.dictionaries(
    st.sampled_from(["0", "1", "w", "a.w", "b.w", "c.a.w"]),
    st.sampled_from([tensor(1.0), tensor(1.0, 2.0)]),
)


@given(TENSORS, TENSORS, st.sampled_from([pair_values, guess_names]))
def test_no_tensor_is_paired_twice(before, after, pair):
    pairs = pair(before, after)
    assert sorted(pairs.values()) == sorted(set(pairs.values()) & after.keys())
    assert pair(before, before) == {name: name for name in before}


def test_each_silent_failure_of_the_catalogue_says_where_it_shows():
    failures = bundled_knowledge().failures
    silent = {name for name, each in failures.items() if each.kind == "silent-wrong"}
    assert silent <= SHOWS_IN.keys() <= failures.keys()


def test_a_command_that_computes_nothing_is_not_safe_unless_passing_is_enough(user):
    user.write(".python-version", PYTHON)
    user.write("requirements.txt", "torch==1.9.0")
    user.write("../cases/test_fine.py", "def test_fine(): pass")
    command = "--command=PYTHONPATH=. python -c 'import torch'"
    options = ("check", ".", "--to=torch==1.9.1", "--cases=../cases", "--json", command)
    answer = typed(user, *options)
    assert (answer.code, answer.json["compared"]) == (3, False), answer
    assert [each["id"] for each in answer.json["unchecked"]] == ["numbers"]
    assert not list(user.folder.parent.glob("cache/scratch/*/observed"))
    assert typed(user, *options, "--no-compare").code == 0
    assert "between 0 and 1" in user.type(*options, "--tolerance=5").stderr


# Stands in for the recorder, which has nothing to record in a tiny wheel.
RECORDS = """
import json, os, sys, torch
if "TORCHMATRIX_OBSERVERS" not in os.environ:
    sys.exit()
[[_, folder, _]] = [it for it in json.loads(os.environ["TORCHMATRIX_OBSERVERS"]) if "mode" in it[2]]
with open(f"{folder}/one.jsonl", "w") as file:
    print(open(torch.__version__[0] + ".json").read(), file=file)
"""


def test_bisect_finds_the_release_in_which_the_numbers_changed(user):
    user.write(".python-version", PYTHON)
    user.write("requirements.txt", "torch==1.10.2")
    user.write("train.py", RECORDS)
    for major in (1, 2):
        user.write(f"{major}.json", json.dumps(call(inputs={"0": tensor(major)})))
    answer = typed(user, "bisect", "--package=torch", "--range=>=1.10", "--command=python train.py")
    assert "began: last good torch 1.10.2, first bad 2.5.1" in answer.stdout, answer
    assert "numbers-differ[input]: compared with torch 1.10.2, the data differs" in answer.stdout


@pytest.mark.parametrize(("more", "environments"), [("", 2), ('; touch "$VIRTUAL_ENV/$$"', 4)])
def test_runs_share_an_environment_unless_one_changes_it(user, more, environments):
    user.write(".python-version", PYTHON)
    user.write("requirements.txt", "torch==1.10.2")
    user.write("../cases/test_fine.py", "def test_fine(): pass")
    user.write("train.py", RECORDS)
    for major in (1, 2):
        user.write(f"{major}.json", json.dumps(call(inputs={"0": tensor(major)})))
    log = user.write("../log", "")
    noted = f'test -z "$TORCHMATRIX_OBSERVERS" || echo "$VIRTUAL_ENV" >> {log}'
    command = f"--command=test ! -e made; touch made; python train.py; {noted}{more}"
    answer = typed(user, "check", ".", "--to=torch==2.5.1", "--cases=../cases", "--json", command)
    assert [each["id"] for each in answer.json["breaks"]] == ["numbers-differ[input]"], answer
    used = log.read_text().split()
    assert (len(used), len(set(used))) == (4, environments)
    assert not list(user.folder.parent.glob("cache/scratch/*/*"))
