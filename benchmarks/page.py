"""Time and size of what `publish` writes: for a very large run, and after a year of nights.

The large run's cells are synthetic, and so are the nights' changes to the published map.

    python -m benchmarks.page [STACKS [CASES]]
    python -m benchmarks.page PAGE.html    # only how long one page takes to open
"""

import json
import random
import resource
import shutil
import subprocess
import sys
import tempfile
from datetime import date, timedelta
from pathlib import Path

import msgspec
from playwright.sync_api import sync_playwright

from benchmarks import scale
from torchmatrix.catalogue import bundled
from torchmatrix.report.publish import publish
from torchmatrix.results import timeline
from torchmatrix.results.differences import compare
from torchmatrix.results.model import Host, KnownFailure, Row, Run
from torchmatrix.results.store import read_run, save_run

NIGHTS, RELEASES_A_NIGHT, NIGHTS_TO_A_BREAK = 365, 5, 7
VIEWS = ("", "table", "failures", "mine?torch=2.1.0")
VIEWS_OF_THE_MAP = (
    *(*VIEWS, "grid", "packages", "names?q=torch.load", "names?q=evaluation_strategy"),
    *("mine?torch=2.1.2&transformers=5.2.0", "install?gpu=7.0&with=vllm+xformers+peft"),
)


def large_run(stacks, count):
    cases = scale.made_up_cases(count)
    records = {case.failure.id: case.failure for case in cases.values()}
    failures = msgspec.convert(list(records.values()), list[KnownFailure], from_attributes=True)
    rows = msgspec.convert([case.to_json() for case in cases.values()], list[Row])
    results = [scale.finished_column(number, cases).result for number in range(stacks)]
    host = Host("host", "Linux", "x86_64", "2.36", "a CPU", 2, 1 << 30, None, [])
    return Run(1, "large", "2026-01-01T00:00:00Z", "0", host, failures, rows, results)


def build(command, source, out):
    def spent():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = spent()
    words = [sys.executable, "-m", "torchmatrix", command, source, "--out", out]
    subprocess.run(words, check=True, stdout=subprocess.DEVNULL)
    return {"cpu_seconds": round(spent() - before, 2), "page_mb": megabytes(out / "index.html")}


def megabytes(file):
    return round(file.stat().st_size / 1e6, 2)


def open_views(page_file, views):
    """From the request until the view is painted: on the clock, and on the page's own thread."""
    times = {}
    with sync_playwright() as playwright:
        path = shutil.which("chromium") or shutil.which("google-chrome")
        browser = playwright.chromium.launch(executable_path=path)
        for view in views:
            page = browser.new_page()
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable", {"timeDomain": "threadTicks"})
            page.goto(f"{page_file.resolve().as_uri()}#{view}")
            if view.startswith("names"):  # They are unpacked after the view is drawn.
                page.wait_for_selector(".strip")
            clock = page.evaluate(
                "new Promise(done => requestAnimationFrame(() => done(performance.now())))"
            )
            metrics = session.send("Performance.getMetrics")["metrics"]
            cpu = next(each["value"] for each in metrics if each["name"] == "TaskDuration")
            times[f"#{view}"] = {"seconds": round(clock / 1e3, 2), "cpu_seconds": round(cpu, 2)}
            page.close()
    return times


def a_year(out):
    """Each night 5 packages move in every `today` stack, and each week a case turns in all."""
    chance, run = random.Random(0), read_run(bundled.PUBLISHED_RUN)
    run.stacks = [stack for stack in run.stacks if stack.name.endswith("-today")]
    names, entries = sorted(run.stacks[-1].packages), []
    for night in range(NIGHTS):
        moved = dict.fromkeys(chance.sample(names, RELEASES_A_NIGHT), f"9.{night}.0")
        turned = chance.randrange(100) if night % NIGHTS_TO_A_BREAK == 0 else None
        stacks = [_next_night(stack, moved, turned) for stack in run.stacks]
        started = f"{date(2027, 1, 1) + timedelta(night)}T03:00:00Z"
        following = msgspec.structs.replace(run, id=f"n{night}", started=started, stacks=stacks)
        following.parts = [msgspec.structs.replace(part, started=started) for part in run.parts]
        entries = timeline.with_newest(compare(run, following), entries)
        run = following
    timeline.write(entries, out)
    publish(run, out)
    return {"nights": len(entries), "history_mb": megabytes(out / timeline.FILE)}


def _next_night(stack, moved, turned):
    cells = list(stack.cases)
    if turned is not None:
        verdict = "other failure" if cells[turned].verdict == "pass" else "pass"
        cells[turned] = msgspec.structs.replace(cells[turned], verdict=verdict, message="x" * 120)
    return msgspec.structs.replace(stack, packages=stack.packages | moved, cases=cells)


def measure_page(folder, stacks=1_000, cases=100):
    save_run(large_run(stacks, cases), folder / "large")
    return {
        "large: report": build("report", folder / "large", folder / "report"),
        "large: publish": build("publish", folder / "large", folder / "site"),
        "large: publish over the last": build("publish", folder / "large", folder / "site"),
        "map: publish": build("publish", bundled.PUBLISHED_RUN, folder / "map"),
        "year": a_year(folder / "year"),
        "large: open": open_views(folder / "site/index.html", VIEWS),
        "map: open": open_views(folder / "map/index.html", VIEWS_OF_THE_MAP),
    }


def measure(arguments):
    if arguments and (file := Path(arguments[0])).suffix == ".html":
        return {"page_mb": megabytes(file), "open": open_views(file, VIEWS_OF_THE_MAP)}
    with tempfile.TemporaryDirectory() as scratch:
        return measure_page(Path(scratch), *map(int, arguments))


if __name__ == "__main__":
    print(json.dumps(measure(sys.argv[1:]), indent=1))
