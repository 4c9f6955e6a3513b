"""The files beside the page, for CI and for other programs."""

from contextlib import suppress
from pathlib import Path

from torchmatrix.reports.digest import Digest
from torchmatrix.reports.exports import badges, feed, junit, markdown
from torchmatrix_probe.run_files import write_pieces

# What is near the start of ours. Other tools write files of these names too.
_MARKS = {
    "summary.md": b"# torchmatrix: ",
    "junit.xml": b'<testsuites name="torchmatrix">',
    "feed.json": b'"stale_after"',
    **dict.fromkeys(
        ("badges/status.svg", "badges/pin.svg", badges.OF_STACKS), b'<clipPath id="c">'
    ),
}


def write_exports(digest: Digest, out: Path, *, with_junit: bool = True) -> None:
    remove_exports(out)
    write_pieces(out / "summary.md", [markdown.summary(digest).encode()])
    if with_junit:
        write_pieces(out / "junit.xml", (piece.encode() for piece in junit.pieces(digest)))
    write_pieces(out / "feed.json", [feed.feed(digest)])
    for name, picture in badges.badges(digest).items():
        write_pieces(out / name, [picture.encode()])


def remove_exports(out: Path) -> None:
    """Those of an earlier run, or of a stack that has gone, would stay green for ever."""
    for pattern, mark in _MARKS.items():
        for file in list(out.glob(pattern)):
            with suppress(FileNotFoundError, IsADirectoryError):
                with file.open("rb") as opened:
                    is_ours = mark in opened.read(1024)
                if is_ours:
                    file.unlink()
