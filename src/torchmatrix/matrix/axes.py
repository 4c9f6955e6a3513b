"""`axes:` and `exclude:`: every combination becomes a stack."""

import itertools
import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import yaml
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from torchmatrix.errors import suggestion
from torchmatrix.matrix import entries, pins
from torchmatrix.matrix.model import Stack
from torchmatrix.matrix.yaml_nodes import Node

MOST_STACKS = 2000
Releases = Callable[[str], Sequence[Version]]

_EACH = re.compile(
    r"(?:the newest patch of )?(?:each|every) (?P<step>minor|release)"
    r"(?: since (?P<since>\S+)| (?P<range>[<>=!~].*))?"
)


@dataclass(frozen=True)
class Each:
    """`each minor since 2.0`, or `each release >=4.45,<4.47`."""

    minors_only: bool
    within: SpecifierSet

    def among(self, releases: Sequence[Version]) -> list[str]:
        """The chosen releases, as pins."""
        chosen = sorted(v for v in releases if not v.is_prerelease and v in self.within)
        if self.minors_only:
            chosen = list({version.release[:2]: version for version in chosen}.values())
        # A bare `1.9` would mean the series.
        return [str(v) if len(v.release) > 2 else f"=={v}" for v in chosen]


@dataclass(frozen=True)
class Axes:
    """The values of each axis, and the rules that exclude combinations."""

    node: Node
    values: Mapping[str, Sequence[Node]]
    excluded: Sequence[Mapping[str, str]]

    def stacks(self, releases: Releases) -> Iterator[Stack]:
        """A stack for each combination that is not excluded."""
        columns = [
            [value for node in nodes for value in _expanded(name, node, releases)]
            for name, nodes in self.values.items()
        ]
        count = math.prod(map(len, columns))
        if count > MOST_STACKS:
            raise self.node.error(f"these axes make {count:,} stacks; the limit is {MOST_STACKS:,}")
        for combination in itertools.product(*map(_without_repeats, columns)):
            fields = dict(zip(self.values, combination, strict=True))
            if not any(_is_excluded(fields, rule) for rule in self.excluded):
                yield replace(entries.build_stack(fields, self.node), from_axes=True)


def read_axes(node: Node, exclude: Node | None) -> Axes:
    """Read `axes:` and `exclude:`."""
    values = {}
    for name, (key, listed) in node.entries().items():
        if name in entries.STACK_SETTINGS or not pins.NAME.fullmatch(name):
            raise key.error(f"'{name}' cannot be an axis; name a package, as in timm: [0.9, 1.0]")
        if name not in entries.KEYS and (advice := entries.misspelling(name)):
            raise key.error(f"unknown axis '{name}'; {advice}")
        values[name] = listed.items()
        if not values[name]:
            raise key.error(f"the axis '{name}' has no values; add some, or remove it")
    rules = [_read_rule(rule, values) for rule in exclude.items()] if exclude else []
    return Axes(node, values, rules)


def _read_rule(rule: Node, values: Mapping[str, Sequence[Node]]) -> dict[str, str]:
    fields = rule.mapping(values)
    if not fields:
        raise rule.error("an empty rule would exclude every stack; remove it")
    for name, wanted in fields.items():
        texts = [node.text() for node in values[name]]
        if not any(_EACH.fullmatch(text) or _covers(name, wanted.text(), text) for text in texts):
            advice = suggestion(wanted.text(), texts)
            raise wanted.error(f"'{wanted.text()}' is not on the {name} axis; {advice}")
    return {name: wanted.text() for name, wanted in fields.items()}


def _expanded(name: str, node: Node, releases: Releases) -> list[Node]:
    if name in entries.AXIS_SETTINGS or not re.match(r"each|every|the newest", node.text()):
        return [node]
    texts = entries.parsed(node, _parse_each).among(releases(name))
    if not texts:
        raise node.error(f"no release of {name} fits '{node.text()}'; check the name and the range")
    mark = node.raw.start_mark
    return [
        replace(node, raw=yaml.ScalarNode("tag:yaml.org,2002:str", text, mark)) for text in texts
    ]


def _parse_each(text: str) -> Each:
    found = _EACH.fullmatch(text)
    try:
        if found:
            within = f">={found['since']}" if found["since"] else found["range"] or ""
            return Each(found["step"] == "minor", SpecifierSet(within))
    except InvalidSpecifier:
        pass
    raise ValueError(f"cannot read '{text}'; write 'each minor since 2.0' or 'each release <2.2'")


def _without_repeats(column: Sequence[Node]) -> list[Node]:
    return list({node.text(): node for node in column}.values())


def _is_excluded(fields: Mapping[str, Node], rule: Mapping[str, str]) -> bool:
    return all(_covers(name, wanted, fields[name].text()) for name, wanted in rule.items())


def _covers(name: str, wanted: str, value: str) -> bool:
    if name == "cuda":
        wanted, value = (re.sub(r"^cu|\.", "", text.lower()) for text in (wanted, value))
    return value.removeprefix("==") == wanted or value == wanted or value.startswith(wanted + ".")
