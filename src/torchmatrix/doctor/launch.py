"""Which rank this process is, as its launcher has told it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from torchmatrix.errors import InputError

LOOPBACK = "127.0.0.1"
MOST_RANKS = 16_384
# The names of the rank, of the number of ranks and of the rank on this host. torchrun's come
# first, as srun often starts it. A batch script has SLURM_PROCID too, but no step.
_LAUNCHERS = (
    ("RANK", "WORLD_SIZE", "LOCAL_RANK"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"),
)


@dataclass(frozen=True)
class Place:
    rank: int
    size: int
    local_rank: int
    address: str
    port: int
    # The same for all ranks of one job.
    job: str = ""
    is_one_host: bool = True

    @property
    def variables(self) -> dict[str, str]:
        numbers = {"RANK": self.rank, "WORLD_SIZE": self.size, "LOCAL_RANK": self.local_rank}
        where = {"MASTER_ADDR": self.address, "MASTER_PORT": str(self.port)}
        return {name: str(number) for name, number in numbers.items()} | where

    @property
    def heartbeat_port(self) -> int:
        """The port on which rank 0 hears from the others.

        MASTER_PORT + 1 is often another job's. This one is below those that Linux hands out.
        """
        port = 15_000 + self.port % 5000
        return port + 5000 if port == self.port else port


def find_place(variables: Mapping[str, str], at_a_terminal: bool = False) -> Place | None:
    """Read this rank's place in the job from the variables. None if there is no launcher."""
    given = {name: value.strip() for name, value in variables.items() if value.strip()}
    if "RANK" in given and "WORLD_SIZE" not in given:
        raise InputError("RANK is set and WORLD_SIZE is not; set both or neither")
    names = next((names for names in _LAUNCHERS if {*names[:2]} <= given.keys()), None)
    if not names:
        return None
    # A script that exports WORLD_SIZE gives it to torch, whatever srun has started.
    size = _number(given, "WORLD_SIZE" if "WORLD_SIZE" in given else names[1], 1, MOST_RANKS)
    rank = _number(given, names[0], 0, size - 1)
    if names[0] != "RANK" and _number(given, names[1], 1, MOST_RANKS) == 1:
        return None
    # The other tasks of `srun --pty bash` have long ended. Those of an srun in that shell inherit
    # the variable, but not the terminal.
    if names[0] == "SLURM_PROCID" and at_a_terminal and "SLURM_PTY_PORT" in given:
        return None
    local = next(
        (name for name in ("LOCAL_RANK", names[2], "SLURM_LOCALID") if name in given), None
    )
    is_one_host = given.get("SLURM_STEP_NUM_NODES") == "1" and names[0] == "SLURM_PROCID"
    address = given.get("MASTER_ADDR") or (
        LOOPBACK if is_one_host else first_host(given.get("SLURM_STEP_NODELIST", ""))
    )
    if not address:
        raise InputError(f"{names[0]} is set and MASTER_ADDR is not; set it to rank 0's host")
    is_local = address in (LOOPBACK, "localhost", "::1")
    return Place(
        rank,
        size,
        _number(given, local, 0, MOST_RANKS) if local else rank,
        address,
        _port(given),
        given.get("SLURM_JOB_ID", ""),
        is_local,
    )


def first_host(hosts: str) -> str:
    """Return the first host of a Slurm node list: gpu07 for `gpu[07-09,12],cpu1`."""
    return re.sub(r"\[([0-9]+)[^\]]*\]", r"\1", hosts).partition(",")[0]


def _port(given: Mapping[str, str]) -> int:
    if "MASTER_PORT" in given:
        return _number(given, "MASTER_PORT", 1, 65_535)
    if "SLURM_JOB_ID" not in given:
        raise InputError("MASTER_PORT is not set; set it to a free port, the same for every rank")
    job = _number(given, "SLURM_JOB_ID", 0, 2**32)
    step = _number(given, "SLURM_STEP_ID", 0, 2**32) if "SLURM_STEP_ID" in given else 0
    return 25_000 + (job * 31 + step) % 5000


def _number(given: Mapping[str, str], name: str, least: int, most: int) -> int:
    text = given[name]
    if not (re.fullmatch(r"[0-9]{1,10}", text) and least <= int(text) <= most):
        raise InputError(f"{name} is '{text}', and must be a whole number from {least} to {most}")
    return int(text)
