"""torchmatrix doctor."""

import argparse
import sys

from torchmatrix.cli.flags import add_json, count, seconds, size
from torchmatrix.errors import InputError


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    purpose = "default: this one if it has torch, else the python on PATH"
    add("--python", metavar="PATH", help=purpose)
    purpose = "how long to wait with no progress (default: 10, or 60 with --distributed)"
    add("--timeout", type=seconds, metavar="SECONDS", help=purpose)
    add_json(parser)

    add = parser.add_argument_group("your job").add_argument
    add("--gpus", type=_count_or_zero, metavar="N", help="the GPUs that a process should see")
    purpose = "DataLoader workers for each GPU (default: 4)"
    add("--workers", type=_count_or_zero, metavar="N", help=purpose)
    add("--batch-bytes", type=size, metavar="SIZE", help="the size of a batch (default: 39MB)")

    add = parser.add_argument_group("ranks").add_argument
    purpose = "try a rendezvous, a barrier and an all-reduce instead; alone, or under a launcher"
    add("--distributed", action="store_true", help=purpose)
    add("--ranks", type=count, metavar="N", help="how many to start when there is no launcher")
    add("--backend", choices=["gloo", "nccl"], help="default: nccl if every rank has a GPU")
    add("--port", type=_port, help="a second port, on which the ranks report to rank 0")


def main(arguments: argparse.Namespace) -> int:
    from torchmatrix.doctor.model import Diagnosis, check_platform
    from torchmatrix.doctor.text import diagnosis_lines
    from torchmatrix.files import redacted, to_json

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
            sys.stdout.write("\n".join(diagnosis_lines(diagnosis)) + "\n")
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


def _count_or_zero(text: str) -> int:
    return 0 if text == "0" else count(text)


def _port(text: str) -> int:
    if not (text.isascii() and text.isdigit() and 0 < int(text[:9]) < 2**16):
        raise argparse.ArgumentTypeError(f"'{text}' is not a port from 1 to 65535")
    return int(text)
