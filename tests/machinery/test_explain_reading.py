"""A log gives the same answer however it was captured, pasted or buried."""

import html
import io
import json
import textwrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from torchmatrix.errors import InputError
from torchmatrix.explain import streaming
from torchmatrix.explain.explain_log import explain

# Only the frame makes this message a known failure.
LOG = """\
Traceback (most recent call last):
  File "/home/a/train.py", line 3, in <module>
    model = load()
  File "/venv/lib/python3.12/site-packages/transformers/modeling_utils.py", line 1969, in post_init
    if v not in ALL_PARALLEL_STYLES:
TypeError: argument of type 'NoneType' is not iterable
"""
FAILURE = "transformers-all-parallel-styles"
MESSAGE = LOG.splitlines()[-1]
NOTEBOOK = """\
\x1b[0;31mTypeError\x1b[0m                     Traceback (most recent call last)
File /venv/transformers/modeling_utils.py:1969, in PreTrainedModel.post_init(self)
   1968 for _, v in self._tp_plan.items():
-> 1969     if v not in \x1b[43mALL_PARALLEL_STYLES\x1b[49m:

\x1b[0;31mTypeError\x1b[0m: argument of type 'NoneType' is not iterable
"""
RICH = f"""\
╭──── Traceback (most recent call last) ────╮
│ ❱ 1969 │   │   if v not in ALL_PARALLEL_S │
│ TYLES:                                    │
╰───────────────────────────────────────────╯
{MESSAGE}
"""
PREFIXES = {
    "[rank3]: ": 3,
    " 3: ": 3,
    "0: [rank3]: ": 3,
    "[default3]:": 3,
    "[1,3]<stderr>:": 3,
    "node-2: [rank3]: ": 3,
    "2025-03-01T12:00:01.1234567Z [rank3]: ": 3,
    "[2025-03-01 12:00:01,123] [ERROR] ": None,
    "2025-03-01 12:00:01,123 - ERROR - ": None,
    "(EngineCore pid=812) ERROR 03-01 12:00:01 [core.py:70] ": None,
    "\x1b[36m(Worker pid=812, ip=10.0.0.1)\x1b[0m ": None,
    "trainer-1  | ": None,
    "Mar  1 12:00:01 host python[12]: ": None,
    "test\tRun it\t2025-03-01T12:00:01.1Z ": None,
    "#12 3.456 ": None,
    "web_1  | ": None,
    "[1,mpirank:3,algo-1]<stderr>:": 3,
    "(VllmWorker rank=0 pid=12) ERROR 03-01 12:00:01 [core.py:70] ": None,
    "2025-03-01 12:00:01,123 - my.trainer - ERROR - ": None,
    "ERROR:root:": None,
    "> > ": None,
    "E   ": None,
}


def prefixed(prefix, text=LOG):
    return "".join(prefix + line for line in text.splitlines(keepends=True))


def found(log):
    answer = explain(log)
    assert answer.root_cause.failure == FAILURE
    [match] = answer.matches
    assert match.certain
    return match


@pytest.mark.parametrize("prefix", PREFIXES)
def test_a_prefix_gives_the_rank_and_hides_nothing(prefix):
    match = found(prefixed(prefix))
    assert match.rank == PREFIXES[prefix]
    assert match.line == 6
    assert match.text == MESSAGE


@pytest.mark.parametrize(
    "log",
    [
        NOTEBOOK,
        NOTEBOOK.replace("\x1b", ""),
        RICH,
        json.dumps({"traceback": NOTEBOOK.splitlines()}, indent=1),
        json.dumps({"level": "error", "message": LOG}),
        " ".join(LOG.split()),
        " ".join(prefixed("[rank1]: ").split()),
        LOG.replace("\n", "\n\n"),
        "\n".join(line.strip() for line in LOG.splitlines()),
        f"<pre>{html.escape(LOG)}</pre>".replace("\n", "<br>"),
        LOG.replace("_", "\\_").replace("'N", "\u2018N").replace("e' ", "e\u2019\xa0"),
        f" 10%|#  | 1/10\r 20%|## | 2/10{LOG}",
        LOG.replace("\n", "\r"),
        *(
            LOG.replace("\n", "\r\n").encode(e)
            for e in ("utf-16", "utf-16-be", "utf-32", "utf-8-sig")
        ),
        b"caf\xe9\n" + LOG.encode("utf-16-le"),
        b"\0" * 5000 + LOG.encode(),
    ],
    ids=range(19),
)
def test_a_pasted_form_reads_like_the_original(log):
    found(log)


@given(st.integers(45, 110), st.booleans(), st.sampled_from(["", "[rank3]: "]))
@settings(max_examples=60)
def test_wrapping_at_any_width_hides_nothing(width, at_words, prefix):
    def wrapped(line):
        cut = [line[at : at + width] for at in range(0, len(line), width)]
        return textwrap.wrap(line, width) if at_words else cut

    found("\n".join(piece for line in prefixed(prefix).splitlines() for piece in wrapped(line)))


@given(st.permutations([0] * 6 + [1] * 6))
@settings(max_examples=30)
def test_interleaved_ranks_do_not_lend_each_other_frames(order):
    other = LOG.replace("transformers/modeling_utils", "x").replace("ALL_PARALLEL_STYLES", "y")
    ranks = [iter(prefixed(f"[rank{n}]: ", log).splitlines()) for n, log in enumerate([other, LOG])]
    [match] = explain("\n".join(next(ranks[rank]) for rank in order)).matches
    assert match.rank == 1


@given(st.lists(st.sampled_from([*LOG.split(" "), *PREFIXES, "\n", "\r"]) | st.text(max_size=3)))
@settings(max_examples=80)
def test_any_text_gets_an_answer_or_a_message(pieces):
    log = " ".join(pieces)
    try:
        answer = explain(log)
    except InputError:
        assert "NoneType" not in log
    else:
        assert all(1 <= error.line <= log.count("\n") + 1 for error in answer.errors)


@pytest.fixture
def small_blocks(monkeypatch):
    for name, size in (("BLOCK", 2048), ("_BEFORE", 400), ("_AFTER", 200)):
        monkeypatch.setattr(streaming, name, size)
    monkeypatch.setattr(streaming, "_LONGEST_LINE", 500)
    monkeypatch.setattr(streaming, "_FOLDED", 100)


@given(
    st.sampled_from(["step {} of the work\n", "{}%|###\r", "val Error {}\r\n", "number {}, "]),
    st.integers(600, 900),
)
@settings(max_examples=40)
def test_the_middle_of_a_long_log_is_read_where_it_matters(small_blocks, filler, count):
    before = "".join(map(filler.format, range(count))) + "\n"
    log = (before + LOG + before * 4).encode()
    assert found(log).line == before.count("\n") + 6
    read = sum(len(text) for _, text in streaming.lines_of(io.BytesIO(log), ""))
    assert read < len(log) / 2
