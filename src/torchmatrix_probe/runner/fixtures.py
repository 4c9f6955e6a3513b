"""Scaffolding for cases."""

from __future__ import annotations

from typing import Any, Callable, Iterator

import pytest


@pytest.fixture
def start_ranks(tmp_path_factory: Any) -> Iterator[Callable[..., Any]]:
    """`start_ranks(function, count, **arguments)` runs a module-level function in each rank."""
    from torchmatrix_probe.runner.ranks import Job

    jobs = []

    def start(function: Callable[..., object], count: int, **arguments: object) -> Job:
        jobs.append(Job(tmp_path_factory.mktemp("ranks"), function, count, arguments))
        return jobs[-1]

    yield start
    for job in jobs:
        job.end()
    assert all(job.was_watched for job in jobs), "nobody waited for these ranks; call join()"
