"""plan.json: stacks that were resolved once and shared out, for every shard to start from."""

from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct
from msgspec.structs import replace

from torchmatrix.errors import InputError
from torchmatrix.files import read_json, redacted, to_json
from torchmatrix.install.locks.model import Lock, VersionText
from torchmatrix.results.model import Dropped, Sharding
from torchmatrix.results.store import check_replaceable
from torchmatrix_probe.run_files import write_pieces

FILE = "plan.json"


class PlannedStack(Struct):
    name: str
    fingerprint: str
    # None for an existing interpreter, and for a stack that its shard must resolve itself.
    lock: Lock | None = None
    # Whether the lock already holds what the stack's sources need.
    is_settled: bool = False


class PlanFile(Struct):
    format: Literal[1]
    id: Annotated[str, Meta(pattern=r"^\w[\w.-]*$")]
    planned: str
    shards: dict[str, list[str]]
    stacks: list[PlannedStack]
    dropped: list[Dropped] = []
    # The releases that axes such as `each minor` were expanded from.
    releases: dict[str, list[VersionText]] = {}
    # Whether its shards run the whole catalogue for a project.
    all_cases: bool = False

    @property
    def sharding(self) -> Sharding:
        """The plan as a run records it."""
        return Sharding(self.id, self.shards, self.planned)


def read_plan(path: Path) -> PlanFile:
    """Read a plan.json, given the file or its folder."""
    return read_json(path / FILE if path.is_dir() else path, PlanFile, "a plan", 1)


def write_plan(plan: PlanFile, folder: Path) -> Path:
    """Write plan.json into a folder, and return its path."""
    check_replaceable(folder, [FILE])
    plan = replace(plan, dropped=list(map(redacted, plan.dropped)))
    try:
        write_pieces(folder / FILE, [to_json(plan)])
    except OSError as error:
        raise InputError(f"cannot write the plan in {folder}: {error.strerror}") from None
    return folder / FILE


def shard_name(number: int, count: int, runner: str = "") -> str:
    """`2/4`, or `t4:2/4` among the shards of the GPU runners labelled t4."""
    return f"{runner}:{number}/{count}" if runner else f"{number}/{count}"


def runner_of(shard: str) -> str:
    """The runner label in a shard's name: `t4` for `t4:2/4`, and nothing for `2/4`."""
    return shard.rpartition(":")[0]
