"""A run, as stored. docs/run.schema.json is generated from this."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from torchmatrix.install.locks.model import Lock
from torchmatrix_probe.records.case_id import CaseId
from torchmatrix_probe.records.reasons import Reason

# The id of the row for a project's set-up commands.
SET_UP = "project-setup"
# The id of the row for a stack that has no environment, and no other row.
ENVIRONMENT = "environment"
# How the name of a project's suite starts.
PROJECT_SUITE = "project of "

Verdict = Literal[
    "pass",
    "known failure",
    "other failure",
    "hang",
    "crash",
    "flaky",
    "blocked",
    "not run",
    "uninstallable",
    "error",
]


class Gpu(Struct, omit_defaults=True):
    """has_kernels says whether a stack's build of torch can run on it."""

    name: str
    capability: str | None
    has_kernels: bool | None = None


class Host(Struct):
    """The machine. Its id is a hash of its name."""

    id: str
    os: str
    machine: str
    glibc: str | None
    cpu: str
    cores: int
    memory_bytes: int
    driver: str | None
    gpus: list[Gpu]
    gcc: Annotated[str | None, Meta(description="whose C++ headers its compiler reads")] = None

    @property
    def identity(self) -> tuple[str | None, ...]:
        """What tells two hosts apart. Containers and cloned runners can share a name."""
        return self.id, self.os, self.machine, self.glibc, self.gcc, *(g.name for g in self.gpus)


class KnownFailure(Struct):
    """A record. Its advice is not measured by the run. Each pin in move avoids it."""

    id: str
    title: str
    kind: str
    signature: str
    cause: str
    sources: list[str]
    triggers: list[str] = []
    advice: list[str] = []
    move: list[str] = []


class Row(Struct):
    """A case: one row of the table. One that reads has a row `case@writer` for each writer."""

    id: str
    title: str = ""
    failure: str | None = None
    workaround: str = ""
    cost: str = ""
    writer: Annotated[str | None, Meta(description="the stack that wrote what it reads")] = None
    gpus: Annotated[int, Meta(description="how many GPUs its record asks for")] = 0
    suite: Annotated[str, Meta(description="where it was collected, if it is the user's own")] = ""
    own: Annotated[bool, Meta(description="it is the project's set-up, test or case")] = False


class Cell(Struct):
    """What one case did on one stack. Where merged hosts disagree, the worst of their verdicts."""

    id: str
    verdict: Verdict
    message: str
    detail: str = ""
    expected: Literal["pass", "fail"] = "pass"
    surprise: bool = False
    seconds: float = 0.0
    blocked_by: str | None = None
    accepted: Annotated[str | None, Meta(description="the matrix's reason for accepting it")] = None
    lost: Annotated[bool, Meta(description="it passed before on this host, and was not run")] = (
        False
    )
    repeat: Annotated[str, Meta(description="the command that measures it again")] = ""
    measured: Annotated[str, Meta(description="its date, when it is from an earlier run")] = ""
    forked: Annotated[bool, Meta(description="it was forked, not run in a fresh interpreter")] = (
        False
    )
    part: Annotated[str, Meta(description="the part that measured it, if not its stack's")] = ""
    others: Annotated[
        tuple["Cell", ...], Meta(description="the verdicts of other parts that differ from it")
    ] = ()
    reason: Annotated[Reason | None, Meta(description="why it was not run")] = None


class Torch(Struct):
    """What the installed torch says of itself."""

    version: str
    cuda: str
    architectures: list[str]
    gpus: list[Gpu]


class Problem(Struct):
    """Why a stack has no environment."""

    verdict: Literal["uninstallable", "not run", "error"]
    message: str
    detail: str = ""


class Met(Struct):
    """Where a project's code fits a known failure. A health check has no places."""

    places: list[str] = []
    is_certain: Annotated[bool, Meta(description="it fails wherever the case does")] = False


class StackResult(Struct):
    """One column of the table: what was asked for, what was installed, and the verdicts."""

    name: str
    pins: dict[str, str]
    cases: list[Cell]
    fingerprint: str = ""
    required: bool = False
    stand_in: str | None = None
    variables: dict[str, str] = {}
    python: str | None = None
    packages: dict[str, str] = {}
    torch: Torch | None = None
    lock: Lock | None = None
    problem: Problem | None = None
    notes: list[str] = []
    tags: list[str] = []
    part: Annotated[str, Meta(description="in a merged run, the part that measured it")] = ""
    suites: Annotated[list[str], Meta(description="those that were run whole, with no -k")] = []
    accept: Annotated[dict[str, str], Meta(description="the matrix's patterns and reasons")] = {}
    no_deps: Annotated[list[str], Meta(description="installed whatever they require")] = []
    meets: Annotated[
        dict[str, Met] | None,
        Meta(description="the catalogue's cases that the project's code can meet here, and where"),
    ] = None

    def is_beside_the_project(self, row_id: str) -> bool:
        """Of a row of the catalogue, whether the project's code is known not to meet it here."""
        row = CaseId.parse(row_id)
        return self.meets is not None and not row.is_pytest_node and row.case not in self.meets


class Dropped(Struct):
    """A combination of the axes that cannot go together."""

    name: str
    reason: str


class Sharding(Struct):
    """How stacks were shared out: each shard, such as `2/4`, with the names of its stacks."""

    id: str
    shards: dict[str, list[str]]
    planned: Annotated[str, Meta(description="the date of its plan file, if it had one")] = ""


class Shard(Struct, frozen=True):
    """One shard of one sharding."""

    sharding: str
    name: str


class Part(Struct):
    """A run that went into a merged run."""

    id: str
    started: str
    host: Host
    shard: Shard | None = None
    gpu_cells: Annotated[int | None, Meta(description="how many GPU verdicts it measured")] = None


class MissingShard(Struct):
    """A shard that was planned, and that the merge was not given."""

    name: str
    stacks: list[str]
    reason: str


class DeclaredRange(Struct):
    """What the project's metadata requires of a package, and the file and line that say so."""

    package: str
    specifier: str
    marker: str
    place: str


class AskedStack(Struct):
    """A stack of the matrix, whether or not the run has it."""

    name: str
    pins: dict[str, str]


class ProjectFacts(Struct):
    """The project that a run is about."""

    name: str
    has_tests: bool
    is_narrowed: Annotated[bool, Meta(description="cases that it cannot meet were left out")]
    declared: list[DeclaredRange]
    releases: Annotated[dict[str, list[str]], Meta(description="those known then, oldest first")]
    stacks: list[AskedStack]
    tests: Annotated[list[str], Meta(description="the paths under `tests:`")]
    bisect_options: Annotated[list[str], Meta(description="what `bisect` needs to run them")]


class Run(Struct):
    """The verdicts of one invocation, with their locks and host.

    A merged run has `parts`. Its `started` is their earliest, and its `host` is only one of theirs.
    """

    format: Literal[1]
    id: Annotated[str, Meta(pattern=r"^\w[\w.-]*$")]
    started: str
    torchmatrix: str
    host: Host
    failures: list[KnownFailure]
    cases: list[Row]
    stacks: list[StackResult]
    dropped: list[Dropped] = []
    shard: Shard | None = None
    shardings: list[Sharding] = []
    parts: list[Part] = []
    missing: list[MissingShard] = []
    require_gpu: Annotated[bool, Meta(description="each GPU stack must run a GPU case")] = False
    project: ProjectFacts | None = None
