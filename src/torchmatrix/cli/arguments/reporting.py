"""The commands that read stored runs."""

from pathlib import Path

from torchmatrix.cli.arguments.common import (
    AddCommand,
    add_install_options,
    add_measuring_options,
    add_out,
    add_stacks,
)


def add_commands(command: AddCommand) -> None:
    report = command("report", "report:report", "write the page, Markdown, JUnit and badges")
    report.add_argument("runs", nargs="*", type=Path, metavar="RUN", help="default: the latest")
    report.add_argument("--bundled", action="store_true", help="the map that ships with it")
    add_out(report, "reports")

    publish = command("publish", "report:publish", "write those with the run and its history")
    publish.add_argument("run", nargs="?", type=Path, default=Path("reports"), metavar="RUN")
    add_out(publish, "reports/published")

    purpose = "measure the cells that the published map lacks, and add them"
    update = command("update-map", "update_map:update_map", purpose)
    for flag, default, metavar in (
        ("--matrix", "map.yaml", "FILE"),
        ("--map", "reports/published", "DIR"),
    ):
        purpose = f"default: {default}"
        update.add_argument(flag, type=Path, default=Path(default), metavar=metavar, help=purpose)
    add_stacks(update)
    add_measuring_options(update)
    add_out(update, "reports")
    add_install_options(update)

    diff = command("diff", "diff:diff", "show what changed between two runs")
    diff.add_argument("before", type=Path, metavar="A", help="the earlier run, or its folder")
    diff.add_argument("after", type=Path, metavar="B", help="the later one")
    form = diff.add_mutually_exclusive_group()
    form.add_argument("--json", action="store_true", help="write one JSON document to stdout")
    form.add_argument("--markdown", action="store_true", help="write Markdown to stdout")
