"""torchmatrix doctor."""

import argparse
import sys
import textwrap
from collections.abc import Iterator

from torchmatrix.cli.flags import add_json, count, seconds, size
from torchmatrix.doctor.distributed.blame import describe_ranks
from torchmatrix.doctor.model import Diagnosis, check_platform
from torchmatrix.errors import InputError
from torchmatrix.files import redacted, to_json
from torchmatrix.findings import Finding

_DETAIL_LINES = 8


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    purpose = "default: this one if it has torch, else the python on PATH"
    add("--python", metavar="PATH", help=purpose)
    purpose = "how long to wait with no progress (default: 10, or 60 with --distributed)"
    add("--timeout", type=seconds, metavar="SECONDS", help=purpose)
    add_json(parser)

    add = parser.add_argument_group("your job").add_argument
    add("--gpus", type=_count_or_zero, metavar="N", help="the GPUs that a process should see")
    add(
        "--workers",
        type=_count_or_zero,
        metavar="N",
        help="DataLoader workers for each (default: 4)",
    )
    add("--batch-bytes", type=size, metavar="SIZE", help="the size of a batch (default: 39MB)")

    add = parser.add_argument_group("ranks").add_argument
    purpose = "try a rendezvous, a barrier and an all-reduce instead; alone, or under a launcher"
    add("--distributed", action="store_true", help=purpose)
    add("--ranks", type=count, metavar="N", help="how many to start when alone")
    add("--backend", choices=["gloo", "nccl"], help="default: nccl if every rank has a GPU")
    add("--port", type=_port, help="where rank 0 hears from the others, beside MASTER_PORT")


def main(arguments: argparse.Namespace) -> int:
    check_platform()
    others = ("workers", "batch_bytes") if arguments.distributed else ("ranks", "backend", "port")
    for name in (name for name in others if getattr(arguments, name) is not None):
        relation = "does not go with" if arguments.distributed else "goes with"
        raise InputError(f"--{name.replace('_', '-')} {relation} --distributed")

    def show(diagnosis: Diagnosis) -> None:
        diagnosis = redacted(diagnosis)
        # In one write, as several ranks may share the stream.
        if arguments.json:
            sys.stdout.buffer.write(to_json(diagnosis.to_json()))
        else:
            sys.stdout.write("\n".join(_lines(diagnosis)) + "\n")
        sys.stdout.flush()

    if arguments.distributed:
        from torchmatrix.doctor.distributed.examine import examine_ranks

        return examine_ranks(
            arguments.python,
            ranks=arguments.ranks,
            backend=arguments.backend,
            gpus=arguments.gpus,
            port=arguments.port,
            timeout=arguments.timeout,
            announce=show,
        ).exit_code

    from torchmatrix.doctor.examine import examine

    diagnosis = examine(
        arguments.python,
        gpus=arguments.gpus,
        workers=arguments.workers,
        batch_bytes=arguments.batch_bytes,
        timeout=arguments.timeout,
    )
    show(diagnosis)
    return diagnosis.exit_code


def _lines(diagnosis: Diagnosis) -> Iterator[str]:
    """What matters most comes last, where a terminal leaves it in sight."""
    yield diagnosis.python
    if diagnosis.versions:
        yield ", ".join(f"{name} {version}" for name, version in diagnosis.versions.items())
    yield from describe_ranks(diagnosis.ranks)
    known = [each for each in diagnosis.findings if each.kind == "known failure"]
    if known:
        yield "\nKnown failures of these versions. Each matters only if your code goes there:"
    for finding in known:
        yield f"  {finding.id} ({finding.evidence}): {finding.message}\n      {finding.fix}"
    for finding in (each for each in diagnosis.findings if each.kind == "note"):
        yield from _finding(finding)
    for finding in diagnosis.problems:
        yield from _finding(finding)
    for each in diagnosis.unchecked:
        yield f"\nNot checked: {each.what}: {each.why}"
    yield f"\n{_summary(diagnosis)}"


def _finding(finding: Finding) -> Iterator[str]:
    yield f"\n{finding.kind.capitalize()}: {finding.id}"
    yield textwrap.indent(finding.message, "  ")
    lines = [line for line in finding.detail.splitlines() if "<frozen " not in line]
    # A traceback ends with its innermost frame, where a stack or a list starts with it.
    is_traceback = finding.detail.startswith("Traceback")
    for line in lines[-_DETAIL_LINES:] if is_traceback else lines[:_DETAIL_LINES]:
        yield f"    | {line[:300]}"
    yield f"  Fix: {finding.fix}"


def _summary(diagnosis: Diagnosis) -> str:
    if problems := diagnosis.problems:
        ids = ", ".join(dict.fromkeys(each.id for each in problems))
        return f"{len(problems)} problem{'s' * (len(problems) > 1)}: {ids}."
    if diagnosis.unchecked:
        return "No problem was found, but not everything could be checked."
    if diagnosis.ranks:
        return f"Rendezvous, barrier and all-reduce passed on {diagnosis.backend}."
    if any(each.id in ("no-gpu", "cpu-build") for each in diagnosis.findings):
        return "No problem was found on the CPU. torch sees no GPU here."
    return "No problem was found."


def _count_or_zero(text: str) -> int:
    return 0 if text == "0" else count(text)


def _port(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < int(text[:9]) < 2**16):
        raise argparse.ArgumentTypeError(f"'{text}' is not a port from 1 to 65535")
    return int(text)
