"""The files beside the page, for CI and for other programs."""

from pathlib import Path

from torchmatrix.catalogue import bundled
from torchmatrix.report.digest import Digest
from torchmatrix.report.exports import atom, badges, feed, junit, markdown
from torchmatrix.results.release_notes import read_notes
from torchmatrix_probe.run_files import is_ours, write_pieces

_SUMMARY, _JUNIT, _FEED = "summary.md", "junit.xml", "feed.json"
# Whatever the stacks are called.
USUAL_NAMES = (_SUMMARY, _JUNIT, _FEED, "badges/status.svg", "badges/pin.svg")


def export_names(digest: Digest, *, with_junit: bool = True) -> list[str]:
    """The files that `write_exports` writes."""
    of_the_map = [atom.FILE] if digest.case_details.is_the_map else []
    return [_SUMMARY, *([_JUNIT] if with_junit else []), _FEED, *of_the_map, *badges.badges(digest)]


def write_exports(digest: Digest, out: Path, *, with_junit: bool = True) -> None:
    """Write the Markdown, JUnit, feed and badges. Check `export_names` for user files first."""
    remove_exports(out)
    write_pieces(out / _SUMMARY, [markdown.summary(digest).encode()])
    if with_junit:
        write_pieces(out / _JUNIT, (piece.encode() for piece in junit.pieces(digest)))
    write_pieces(out / _FEED, [feed.feed(digest)])
    if digest.case_details.is_the_map and (notes := read_notes(bundled.NOTES)):
        write_pieces(out / atom.FILE, [atom.atom(notes)])
    for name, picture in badges.badges(digest).items():
        write_pieces(out / name, [picture.encode()])


def remove_exports(out: Path) -> None:
    """Delete an earlier run's exports, which would otherwise stay green for ever."""
    patterns = (*USUAL_NAMES, atom.FILE, badges.VERSIONS, badges.OF_STACKS)
    for file in [file for pattern in patterns for file in out.glob(pattern) if is_ours(file)]:
        file.unlink(missing_ok=True)
