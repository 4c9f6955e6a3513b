import re

import pytest
from _pytest.mark.expression import Expression
from hypothesis import given
from hypothesis import strategies as st
from packaging.specifiers import SpecifierSet

from torchmatrix.catalogue.selection import parse_selection
from torchmatrix.errors import InputError
from torchmatrix_probe.records import ranges
from torchmatrix_probe.records.reading import RecordError, read_directory
from torchmatrix_probe.runner.contents import has_kernels

RECORD = "known_failure(id='x', title='', kind='', signature={!r}, cause='', sources=[])\n"
releases = st.lists(st.integers(0, 12), min_size=1, max_size=3).map(lambda n: ".".join(map(str, n)))
words = st.sampled_from(["ddp", "JIT", "buffer-in", "[batchnorm]", "zzz"])
expressions = st.recursive(
    words,
    lambda inner: (
        st.builds("not {}".format, inner)
        | st.builds("({})".format, inner)
        | st.builds("{} {} {}".format, inner, st.sampled_from(["and", "or"]), inner)
    ),
    max_leaves=8,
)


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("@case(need=['torch'])", "did you mean 'needs'"),
        ("@case(needs='torch')", "a list of strings"),
        ("@case(needs=NEEDS)", "only literals"),
        ("@case", "with the brackets"),
        ("@case('variant')", "needs id="),
        ("@case(fails_on=[{'torch': '*'}])", "needs a known_failure()"),
        ("@case(bare=True)", "no fixtures"),
        (RECORD.format("x") + "@case(fails_on=[{'torch': '1.9'}])", "not a range"),
        (RECORD.format("("), "not a regular expression"),
        (RECORD.format(".*"), "every failure"),
        ("@case(needs=['torch=2'])", "not a package"),
        ("@case(preload=['import x'])", "names of modules"),
        ("def (", "invalid syntax"),
    ],
)
def test_a_wrong_record_gets_its_file_and_line(tmp_path, source, said):
    (tmp_path / "test_x.py").write_text(f"{source}\ndef test_x(tmp_path): pass\n")
    with pytest.raises(RecordError, match=rf"test_x\.py:\d: .*{re.escape(said)}"):
        read_directory(tmp_path)


@given(releases, st.sampled_from(["<", "<=", ">", ">=", "==", "!="]), releases)
def test_ranges_agree_with_packaging_on_releases(version, symbol, bound):
    assert ranges.contains(symbol + bound, version) == (version in SpecifierSet(symbol + bound))


@pytest.mark.parametrize("version", ["2.1.0a0+32f93b1", "2.1.0.dev20230614", "2.1.0+cu118"])
def test_a_vendors_build_counts_as_its_release(version):
    assert ranges.contains(">=2.1,<=2.1", version)


@given(expressions, st.sampled_from(["ddp-buffer-inplace[batchnorm]", "jit-script-removed"]))
def test_selection_agrees_with_pytest(expression, case_id):
    expected = Expression.compile(expression).evaluate(lambda word: word.lower() in case_id)
    assert (case_id in parse_selection(expression)) == expected


def test_a_wrong_expression_is_marked():
    with pytest.raises(InputError, match=r"expected 'and' or 'or' here\n  ddp jit\n      \^"):
        parse_selection("ddp jit")


@pytest.mark.parametrize(
    ("architectures", "capability", "fits"),
    [
        ("sm_37 sm_50 sm_60 sm_70", "7.5", True),
        ("sm_37 sm_50 sm_60 sm_70", "9.0", False),
        ("sm_75 sm_120", "7.0", False),
        ("sm_75 sm_120", "12.1", True),
        ("sm_80 compute_80", "9.0", True),
        ("sm_100a", "10.3", False),
    ],
)
def test_which_gpus_a_build_has_kernels_for(architectures, capability, fits):
    assert has_kernels(architectures.split(), capability) is fits
