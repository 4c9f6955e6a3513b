"""YAML in which every value stays the text that was typed, and knows its line."""

from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from torchmatrix.errors import InputError, suggestion
from torchmatrix.files import read_text

LARGEST_FILE = 1_000_000
DEEPEST_NESTING = 20
MOST_VALUES = 200_000

_QUOTE_IT = "put the value in quotes, as in torch: '>=2.0'"
_HINTS = {
    "'\\t'": "indent with spaces, not tabs",
    "block scalar": _QUOTE_IT,
    "scanning a tag": _QUOTE_IT,
    "an alias": _QUOTE_IT,
    "cannot start any token": _QUOTE_IT,
    "flow sequence": "close the bracket, and quote any value that holds [ ] , or :",
    "mapping values": "check the indentation, and quote any value that holds ': '",
    "single document": "keep one document in the file, with no second '---'",
}


@dataclass(frozen=True)
class Node:
    """A YAML value with its place in the file."""

    file: Path
    raw: yaml.Node
    # What messages call it.
    label: str

    @property
    def place(self) -> str:
        return f"{self.file}:{self.raw.start_mark.line + 1}"

    @property
    def is_empty(self) -> bool:
        return self.raw.tag.endswith(":null")

    @property
    def is_list(self) -> bool:
        return isinstance(self.raw, yaml.SequenceNode)

    def error(self, message: str) -> InputError:
        """An error that starts with this value's file and line."""
        return InputError(f"{self.place}: {message}")

    def text(self) -> str:
        """The value as it was typed. Anything but one visible value is an error."""
        if not isinstance(self.raw, yaml.ScalarNode):
            raise self.error(f"{self.label} takes one value, not a list or 'key: value' pairs")
        if not self.raw.tag.startswith("tag:yaml.org"):
            raise self.error(f"YAML reads '!' as a tag; {_QUOTE_IT}")
        if self.is_empty or not self.raw.value.strip():
            raise self.error(f"{self.label} has no value; give it one, or remove the line")
        if not self.raw.value.replace("\n", "").replace("\t", "").isprintable():
            raise self.error(f"{self.label} holds an invisible character; type the value again")
        return str(self.raw.value).strip()

    def flag(self) -> bool:
        """The value as true or false."""
        word = self.text().lower()
        if word not in ("true", "false", "yes", "no"):
            raise self.error(f"{self.label} is true or false, not '{self.text()}'")
        return word in ("true", "yes")

    def items(self) -> list["Node"]:
        """The items of a list. One value on its own is a list of one."""
        if isinstance(self.raw, yaml.MappingNode):
            raise self.error(f"{self.label} is a list; start each item with '- '")
        if self.is_empty:
            return []
        raws = self.raw.value if self.is_list else [self.raw]
        return [Node(self.file, raw, f"an item of {self.label}") for raw in raws]

    def mapping(self, known: Collection[str] | None = None) -> dict[str, "Node"]:
        """The value of each key. With `known`, any other key is an error."""
        return {name: value for name, (_, value) in self.entries(known).items()}

    def entries(self, known: Collection[str] | None = None) -> dict[str, tuple["Node", "Node"]]:
        """Each key's node with its value's."""
        if not isinstance(self.raw, yaml.MappingNode):
            raise self.error(f"{self.label} takes 'key: value' pairs, with a space after the colon")
        inherited: dict[str, tuple[Node, Node]] = {}
        own: dict[str, tuple[Node, Node]] = {}
        for raw_key, raw_value in self.raw.value:
            key = Node(self.file, raw_key, "a key")
            name = key.text()
            value = Node(self.file, raw_value, f"'{name}'")
            if name == "<<":
                for parent in value.items() if value.is_list else [value]:
                    inherited = parent.entries(known) | inherited
            elif name in own:
                first = own[name][0].raw.start_mark.line + 1
                raise key.error(f"'{name}' is already on line {first}; is a '- ' missing?")
            elif known is not None and name not in known:
                raise key.error(f"unknown key '{name}'; {suggestion(name, known)}")
            else:
                own[name] = (key, value)
        return inherited | own


def read_yaml(file: Path) -> Node:
    """Read a YAML file."""
    return parse_yaml(file, read_text(file, LARGEST_FILE))


def parse_yaml(file: Path, text: str) -> Node:
    """Parse a YAML file's text, within the limits on size and nesting."""
    if yaml.__with_libyaml__:  # Ten times quicker to refuse, but its grammar differs a little.
        with suppress(yaml.YAMLError, ValueError):
            _check_limits(file, text, yaml.CSafeLoader)
    try:
        _check_limits(file, text, yaml.SafeLoader)
        raw = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        raise _explained(file, text, error) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise InputError(f"{file}:{line}: a control character; is this a text file?") from None
    except (ValueError, OverflowError):
        raise InputError(f"{file}:1: a \\U escape in this file names no character") from None
    if raw is None:
        raise InputError(f"{file}:1: the file is empty; start it with 'stacks:'")
    return Node(file, raw, "the file")


def _check_limits(file: Path, text: str, loader: Any) -> None:
    """Count values and depth as if every alias were written out."""
    total = 0
    anchored: dict[str | None, tuple[int, int]] = {}
    unclosed: list[tuple[str | None, int]] = []
    deepest = [0]  # For the document and each unclosed collection, the deepest level inside it.
    for event in yaml.parse(text, loader):
        place = f"{file}:{event.start_mark.line + 1 if event.start_mark else 1}"
        if isinstance(event, yaml.CollectionStartEvent):
            unclosed.append((event.anchor, total))
            deepest.append(len(unclosed))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            (anchor, before), level = unclosed.pop(), deepest.pop()
            anchored[anchor] = (total - before, level - len(unclosed))
            deepest[-1] = max(deepest[-1], level)
        elif isinstance(event, yaml.AliasEvent):
            if any(event.anchor == anchor for anchor, _ in unclosed):
                raise InputError(f"{place}: the alias *{event.anchor} is inside its own anchor")
            size, height = anchored.get(event.anchor, (1, 0))
            total += size
            deepest[-1] = max(deepest[-1], len(unclosed) + height)
        elif isinstance(event, yaml.ScalarEvent):
            total += 1
        if deepest[-1] > DEEPEST_NESTING:
            raise InputError(f"{place}: nested past the limit of {DEEPEST_NESTING} levels")
        if total > MOST_VALUES:
            raise InputError(f"{place}: past the limit of {MOST_VALUES:,} values, aliases included")


def _explained(file: Path, text: str, error: yaml.MarkedYAMLError) -> InputError:
    said = " ".join(filter(None, [error.context, error.problem]))
    unclosed = "flow" in said or "quoted" in said or "simple key" in said
    mark = (error.context_mark if unclosed else None) or error.problem_mark
    hint = next((hint for clue, hint in _HINTS.items() if clue in said), "check the indentation")
    if "\u00a0" in text:
        hint = "the file holds non-breaking spaces; replace them with plain ones"
    return InputError(f"{file}:{mark.line + 1 if mark else 1}: not valid YAML ({said}); {hint}")
