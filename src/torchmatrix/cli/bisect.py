"""torchmatrix bisect."""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from packaging.utils import canonicalize_name

from torchmatrix import errors
from torchmatrix.bisect import releases as bisecting
from torchmatrix.cli.flags import (
    add_install_options,
    add_json,
    add_matrix,
    add_measuring_options,
    add_own_tests,
    release_range,
)
from torchmatrix.cli.progress import terminal_progress
from torchmatrix.cli.shared import print_json
from torchmatrix.errors import InputError
from torchmatrix.install.planning import Planner
from torchmatrix.matrix import pins
from torchmatrix.matrix.model import Kind, Pin, Stack
from torchmatrix.results.boundaries import Bisection, Probe
from torchmatrix.run.run_matrix import Options, describe_job
from torchmatrix_probe.records.cases import Case
from torchmatrix_probe.records.conditions import WRITER
from torchmatrix_probe.redaction import without_secrets

Tell = Callable[[Probe], None]


def add_flags(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("case", metavar="CASE", nargs="?", help="a case's id; or give --tests or --command")
    purpose = "the project whose pins and tests these are (default: here)"
    add("--project", type=Path, metavar="PATH", help=purpose)
    add_own_tests(parser)
    add("--package", required=True, metavar="NAME", help="the package to move, or python")
    add("--range", default="", metavar="RANGE", help="only these releases, such as '>=2.0,<2.6'")
    add("--scan", action="store_true", help="try every release, to find every range")
    add_matrix(parser)
    add("-s", "--stack", help="the stack to move it in (default: what the case needs)")
    add("--with", dest="pins", action="append", default=[], metavar="PIN", help="hold this pin too")
    add("--writer", metavar="STACK", help="for a case that reads: the stack that writes")
    add_measuring_options(parser)
    add_install_options(parser)
    add_json(parser)


def main(arguments: argparse.Namespace) -> int:
    if bool(arguments.case) == bool(arguments.tests or arguments.command):
        raise InputError("give either a case's id, or your own --tests or --command")
    package = canonicalize_name(arguments.package)
    with terminal_progress() as progress:
        tools = progress.toolbox(arguments)
        planner = Planner(arguments.matrix, tools, fresh=arguments.fresh)
        search = _of_a_case if arguments.case else _of_a_project
        found = search(arguments, planner, lambda probe: progress.say(_line(package, probe)))
    if arguments.json:
        print_json(found)
    else:
        print(without_secrets("\n".join(_summary(found))))
    decided = [probe for probe in found.probes if probe.state != "skipped"]
    if decided and any(probe.surprise for probe in found.probes):
        return errors.FINDING
    # One release alone cannot show that there is no boundary.
    return errors.NOTHING_TO_ACT_ON if decided[1:] else errors.COULD_NOT_TELL


def _of_a_case(arguments: argparse.Namespace, planner: Planner, tried: Tell) -> Bisection:
    if arguments.project or arguments.setup:
        raise InputError("--project and --setup go with --tests or --command, not with a case")
    options = Options(cases=arguments.cases, timeout=arguments.timeout, fresh=arguments.fresh)
    job = describe_job(options, planner.matrix.project)
    case = bisecting.find_case(arguments.case, job)
    if any(case.file == each.file for each in job.catalogue.cases):
        job = replace(job, project=None, project_cases=())
    return bisecting.bisect(_question(arguments, case, planner), job, planner, tried)


def _of_a_project(arguments: argparse.Namespace, planner: Planner, tried: Tell) -> Bisection:
    from torchmatrix.check.bisect_project import bisect_project
    from torchmatrix.check.check_request import CheckRequest, read_upgrade

    if arguments.stack or arguments.writer or arguments.cases or arguments.matrix:
        raise InputError("-s, --writer, --cases and --matrix go with a case; here, use --with")
    package = canonicalize_name(arguments.package)
    for text in arguments.pins:
        _with(Stack(""), text, package)
    own = (arguments.tests, arguments.command, arguments.setup)
    request = CheckRequest(arguments.project or Path(), (), arguments.pins, *own)
    request = replace(request, timeout=arguments.timeout, share=arguments.share)
    question = read_upgrade(request, may_lack_pins=True)
    versions = bisecting.releases_of(package, release_range(arguments), planner, question.wanted)
    return bisect_project(question, package, versions, arguments.scan, planner, tried)


def _question(arguments: argparse.Namespace, case: Case, planner: Planner) -> bisecting.CaseSearch:
    within = release_range(arguments)
    package = canonicalize_name(arguments.package)
    if bool(case.reads) != bool(arguments.writer):
        raise InputError("--writer STACK is for a case that reads another's file, and only that")
    if package.startswith(WRITER) and not case.reads:
        raise InputError(f"{case.id} reads no other stack's file, so it has no writer to move")
    if arguments.stack:
        [stack] = planner.stacks([arguments.stack])
    else:
        needs = tuple(Pin(name, "any", Kind.ANY) for name in case.needs or ["torch"])
        stack = planner.matrix.completed(Stack("bisect", pins=needs))
    writer = planner.stacks([arguments.writer])[0] if arguments.writer else None
    if (writer if writer and package.startswith(WRITER) else stack).interpreter:
        raise InputError("an existing interpreter is used as it is; choose a stack that has pins")
    for text in arguments.pins:
        stack = _with(stack, text, package)
    return bisecting.CaseSearch(case, package, stack, writer, within, arguments.scan)


def _with(stack: Stack, text: str, package: str) -> Stack:
    try:
        pin = pins.parse_package(text, Path())
        if not isinstance(pin, Pin):
            raise ValueError("a source belongs in matrix.yaml")
        if pin.name in bisecting.moving_with(package):
            raise ValueError(f"{pin.name} moves when {package} does; use --range")
        if pin.name == "python":
            return replace(stack, python=pins.parse_python(pin.text))
    except ValueError as error:
        raise InputError(f"--with: {error}") from None
    return replace(stack, pins=(*(each for each in stack.pins if each.name != pin.name), pin))


def _line(package: str, probe: Probe) -> str:
    why = f" ({probe.verdict}: {probe.message})" if probe.state == "skipped" else ""
    return f"{package} {probe.version}: {probe.state}{why}"


def _summary(found: Bisection) -> list[str]:
    lines = [f"{found.case}: tried {len(found.probes)} of {found.releases} releases"]
    for boundary in found.boundaries:
        lines += [str(boundary), *(f"  {_line(found.package, each)}" for each in boundary.skipped)]
        before, after = boundary.before.stack, boundary.after.stack
        lines += [
            f"  {name} also moved, from {before[name]} to {after[name]}"
            for name in before
            if name != found.package and before[name] != after.get(name, before[name])
        ]
    decided = [probe for probe in found.probes if probe.state != "skipped"]
    if not decided:
        return [*lines, "None could be measured; try another -s or --with."]
    ends = f"{decided[0].version} to {decided[-1].version}"
    if not found.boundaries:
        lines.append(
            f"No boundary: each that could be measured, from {ends}, is {decided[0].state}."
        )
    elif (decided[0], decided[-1]) != (found.probes[0], found.probes[-1]):
        lines.append(f"Outside {ends}, no release that was tried could be measured.")
    if surprises := [probe.version for probe in decided if probe.surprise]:
        lines.append(f"Not as its record expects: {', '.join(surprises)}")
    if len(found.probes) < found.releases:
        lines.append("A range between two releases that agree would be missed; --scan tries all.")
    return lines
