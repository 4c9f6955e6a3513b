"""Options on a command line that HfArgumentParser takes from TrainingArguments' fields."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import replace

from torchmatrix.check.model import at_use
from torchmatrix.findings import Finding
from torchmatrix.project.code import sources
from torchmatrix.project.code.model import Scan
from torchmatrix.releases.names import View
from torchmatrix.uses.outcomes import Side, earlier_views

_ARGUMENTS = "transformers.TrainingArguments"
# A Python file, and the rest of its command.
_COMMAND = re.compile(r"([\w./-]+\.py)\b((?:\\[ \t]*\r?\n|[^\n;|&#])*)")
_OPTION = re.compile(r"""(?:(?<!\S)|(?<==["'(]))--([a-z][\w-]*)""")
_VARIABLE = re.compile(r"\$\{?([A-Za-z_]\w*)")
_QUOTED_OR_ARRAY = r"\"[^\"]*\"|'[^']*'|\([^)]*\)"
_COMMENT = re.compile(r"[ \t]*#")


def findings(scan: Scan, current: Side | None, candidate: Side) -> Iterator[Finding]:
    """Each option that the file which a command runs no longer takes. In a page it is to review."""
    parsers = _parsers(scan)
    now = _fields(candidate.index.view) if parsers else set()
    earlier = earlier_views("transformers", current, candidate) if now else ()
    lost = {name for view in earlier for name in _fields(view)} - now
    for script in scan.with_commands if lost else ():
        if script.endswith(".ipynb"):  # Its lines are in JSON.
            continue
        text = sources.text_of(scan.root / script)
        for command in _COMMAND.finditer(text):
            is_comment = _COMMENT.match(text, text.rfind("\n", 0, command.start()) + 1)
            run = posixpath.normpath(f"/{command[1]}")
            files = [it for it in scan.files if f"/{it}".endswith(run) or run.endswith(f"/{it}")]
            if is_comment or not files or not all(it in parsers for it in files):
                continue
            for option in _options_in(text, command.span(2)):
                name = option[1].replace("-", "_")
                if name in lost and not _is_still_taken(name, now, scan):
                    new = candidate.index.new_keyword(name, _ARGUMENTS)
                    finding = at_use(
                        sources.place_in(script, text, *option.span()),
                        f"keyword-gone[{_ARGUMENTS}:{name}]",
                        f"{_ARGUMENTS} has no {name}, so HfArgumentParser refuses {option[0]}",
                        f"Pass --{new}." if new else "",
                        "inferred",
                    )
                    yield replace(finding, certain=not script.endswith((".md", ".rst")))


def _options_in(text: str, span: tuple[int, int]) -> Iterator[re.Match[str]]:
    """Those of a command, and those in the script's variables that it comes to use."""
    spans = [span]
    for each in spans:  # It grows.
        yield from _OPTION.finditer(text, *each)
        for name in _VARIABLE.findall(text, *each):
            values = re.finditer(rf"^[^#\n]*?\b{name}\+?=({_QUOTED_OR_ARRAY})", text, re.M)
            spans += [it.span(1) for it in values if it.span(1) not in spans]


def _parsers(scan: Scan) -> set[str]:
    """The files that parse the command line strictly, and those that import one."""
    names = scan.by_package.get("transformers", {})
    made = [use for name in names if name.endswith(".HfArgumentParser") for use in names[name]]
    texts = {use.file: scan.texts[use.file] for use in made if use.kind == "call"}
    files = {
        file
        for file, text in texts.items()
        if "TrainingArguments" in text and not re.search("return_remaining_str|parse_known", text)
    }
    return files.union(*(scan.importers.get(it, ()) for it in files))


def _fields(view: View) -> set[str]:
    return set(view.defaults(view.find(_ARGUMENTS), required=""))


def _is_still_taken(name: str, fields: set[str], scan: Scan) -> bool:
    """argparse takes the start of an option for the whole, and the project may define its own."""
    own = re.compile(rf"^[ \t]+{name}\s*:[^=\n]+=|[\"']--{name}[\"']", re.M)
    texts = (it for it in scan.texts.values() if name in it)
    return any(it.startswith(name) for it in fields) or any(map(own.search, texts))
