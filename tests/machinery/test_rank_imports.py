"""A rank imports its case's file as the case did, whether it was forked or started afresh."""

CASE = """
import pytest

def rank(): assert pytest.approx(0.3) == 0.1 + 0.2

def test_ranks(start_ranks): start_ranks(rank, 2).join()
"""


def test_a_fresh_rank_finds_the_pytest_that_was_lent_to_the_environment(user):
    user.stack(cases=CASE)
    assert user.run("--no-fork").verdicts == {"test_ranks": "pass"}
