"""torchmatrix bisect."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from packaging.utils import canonicalize_name

from torchmatrix import errors
from torchmatrix.cli.flags import (
    add_install_options,
    add_json,
    add_matrix,
    add_measuring_options,
    add_own_tests,
    release_range,
)
from torchmatrix.errors import InputError

if TYPE_CHECKING:
    from torchmatrix.check.check_request import CheckRequest
    from torchmatrix.results.boundaries import Bisection, Probe
    from torchmatrix.run.run_matrix import Options


def add_flags(parser: argparse.ArgumentParser) -> None:
    """Add the flags of `bisect`."""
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
    """Search the releases, print each as it is tried, and then the boundaries."""
    from torchmatrix.bisect.bisect_case import BisectRequest, bisect_case
    from torchmatrix.check.bisect_project import bisect_project
    from torchmatrix.check.building import without_long_builds
    from torchmatrix.cli.progress import terminal_progress
    from torchmatrix.cli.shared import print_json
    from torchmatrix.install.planning import Planner
    from torchmatrix_probe.redaction import without_secrets

    request = BisectRequest(
        canonicalize_name(arguments.package),
        within=release_range(arguments),
        scan=arguments.scan,
        pins=arguments.pins,
        stack=arguments.stack,
        writer=arguments.writer,
    )
    if bool(arguments.case) == bool(arguments.tests or arguments.command):
        raise InputError("give either a case's id, or your own --tests or --command")
    with terminal_progress() as progress:
        tools = progress.toolbox(arguments)
        tools = tools if arguments.case else without_long_builds(tools)
        planner = Planner(arguments.matrix, tools, fresh=arguments.fresh)

        def tried(probe: Probe) -> None:
            progress.say(_line(request.package, probe))

        if arguments.case:
            found = bisect_case(arguments.case, request, _options(arguments), planner, tried)
        else:
            found = bisect_project(_project(arguments), request, planner, tried)
    if arguments.json:
        print_json(found)
    else:
        print(without_secrets("\n".join(_summary(found))))
    decided = [probe for probe in found.probes if probe.state != "skipped"]
    if decided and any(probe.surprise for probe in found.probes):
        return errors.FINDING
    # One release alone cannot show that there is no boundary.
    return errors.NOTHING_TO_ACT_ON if decided[1:] else errors.COULD_NOT_TELL


def _options(arguments: argparse.Namespace) -> Options:
    from torchmatrix.run.run_matrix import Options

    if arguments.project or arguments.setup:
        raise InputError("--project and --setup go with --tests or --command, not with a case")
    return Options(cases=arguments.cases, timeout=arguments.timeout, fresh=arguments.fresh)


def _project(arguments: argparse.Namespace) -> CheckRequest:
    from torchmatrix.check.check_request import CheckRequest

    if arguments.stack or arguments.writer or arguments.cases or arguments.matrix:
        raise InputError("-s, --writer, --cases and --matrix go with a case; here, use --with")
    return CheckRequest(
        arguments.project or Path(),
        to=arguments.pins,
        tests=arguments.tests,
        command=arguments.command,
        setup=arguments.setup,
        timeout=arguments.timeout,
        share=arguments.share,
        compares=not arguments.no_compare,
        tolerance=arguments.tolerance,
    )


def _line(package: str, probe: Probe) -> str:
    why = f" ({probe.verdict}: {probe.message})" if probe.state == "skipped" else ""
    return f"{package} {probe.version}: {probe.state}{why}"


def _summary(found: Bisection) -> list[str]:
    lines = [f"{found.case}: tried {len(found.probes)} of {found.releases} releases"]
    for boundary in found.boundaries:
        lines += [str(boundary), *(f"  {_line(found.package, each)}" for each in boundary.skipped)]
        bad = boundary.after if boundary.change == "began" else boundary.before
        lines += [f"  {bad.message}"] if bad.message else []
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
        lines.append(f"The catalogue expects another result on: {', '.join(surprises)}")
    if len(found.probes) < found.releases:
        lines.append(
            "Binary search can miss a failure that came and went; --scan tries every release."
        )
    return lines
