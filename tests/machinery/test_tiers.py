"""A test that is renamed must not leave the quick tier unnoticed."""

from tiers import HERE, QUICK_WITH_A_USER


def test_each_test_that_is_chosen_for_the_quick_tier_exists():
    absent = [
        f"test_{file}.py::test_{start}"
        for file, starts in QUICK_WITH_A_USER.items()
        for start in starts
        if f"\ndef test_{start}" not in (HERE / f"test_{file}.py").read_text()
    ]
    assert absent == [], "change these in tiers.py"
