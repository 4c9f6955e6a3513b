"""When no stack meets some demands: which of them conflict, and why."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torchmatrix.evidence.compatibility import STATUSES
from torchmatrix.evidence.stack_choice import Chooser, Demands, is_enough
from torchmatrix.releases.builds.gpus import first_driver
from torchmatrix.releases.builds.reported import kernels_of
from torchmatrix.versions import release
from torchmatrix_probe.runner.contents import has_kernels


@dataclass(frozen=True)
class Clash:
    """Demands that cannot all be met, though they can if any one of them is dropped."""

    demands: Sequence[str]
    reasons: Sequence[str]

    def __str__(self) -> str:
        *others, last = self.demands
        return f"{', '.join(others)} and {last} conflict" if others else f"no stack has {last}"


def clash_among(demands: Demands, chooser: Chooser) -> Clash:
    """Narrow demands that no stack meets to the fewest that conflict, which are mostly two."""
    each = _one_by_one(demands)
    for name in reversed(list(each)):
        rest = {other: demand for other, demand in each.items() if other != name}
        if not chooser.best(_together(list(rest.values()))):
            each = rest
    direct = list(_direct_reasons(_together(list(each.values())), chooser))
    spans = (_what_it_allows(name, demand, chooser) for name, demand in each.items())
    return Clash(list(each), direct or list(spans))


def _one_by_one(demands: Demands) -> dict[str, Demands]:
    each = {name: Demands(gpus={name: gpu}) for name, gpu in demands.gpus.items()}
    each |= {f"driver {demands.driver}": Demands(driver=demands.driver)} if demands.driver else {}
    each |= {f"Python {demands.python}": Demands(python=demands.python)} if demands.python else {}
    return each | {n + span: Demands(packages={n: span}) for n, span in demands.packages.items()}


def _together(each: Sequence[Demands]) -> Demands:
    return Demands(
        {name: gpu for it in each for name, gpu in it.gpus.items()},
        next((it.driver for it in each if it.driver), None),
        next((it.python for it in each if it.python), None),
        {name: span for it in each for name, span in it.packages.items()},
    )


def _direct_reasons(demands: Demands, chooser: Chooser) -> Iterator[str]:
    """Those that hold whatever torch is chosen."""
    every = {name: chooser.releases_of(name, span) for name, span in demands.packages.items()}
    for name in (name for name, releases in every.items() if not releases):
        known = chooser.releases_of(name, "")
        yield f"The known releases of {name} are from {known[-1].version} to {known[0].version}."
    for name, gpu in demands.gpus.items():
        if not is_enough(demands.driver, first_driver(gpu)):
            yield f"{name} needs driver {first_driver(gpu)} or later."
        for package, releases in every.items():
            tables = filter(None, map(kernels_of, releases))
            listed = {each for kernels in tables for each in kernels.architectures.split()}
            if not has_kernels(list(listed), gpu):
                ordered = " ".join(sorted(listed, key=lambda each: (len(each), each)))
                own = f"{package}{demands.packages[package]} has kernels only for {ordered}"
                yield f"{name} has compute capability {gpu}, and {own}."
    if every and all(every.values()):
        python = {"python": demands.python} if demands.python else {}
        ends = ({name: it[end].version for name, it in every.items()} for end in (0, -1))
        judged = (chooser.judge.compatibility(versions | python) for versions in ends)
        mildest = min(judged, key=lambda each: STATUSES.index(each.status))
        yield from (each.message for each in mildest.faults[:2])


def _what_it_allows(name: str, demand: Demands, chooser: Chooser) -> str:
    """One demand, in terms of the builds of torch that meet it."""
    every = chooser.builds_for(demand)
    if demand.packages or demand.python:
        every = [it for it in every if chooser.best(demand, it.__eq__)]
    if not every:
        return f"No known build of torch suits {name}."
    torches = _span(sorted({it.version for it in every}, key=lambda it: release("torch", it)))
    cudas = _span(sorted({it.cuda for it in every}, key=float))
    return f"{name} goes with torch {torches}, built for CUDA {cudas}."


def _span(ordered: Sequence[str]) -> str:
    return f"{ordered[0]} to {ordered[-1]}" if ordered[1:] else ordered[0]
