"""Which tensor on one stack is which on the other, where names or containers have changed."""

from __future__ import annotations

from typing import Any, Mapping

# By name, descriptions of tensors that have at least a "shape".
Tensors = Mapping[str, Mapping[str, Any]]


def pair_values(before: Tensors, after: Tensors) -> dict[str, str]:
    """Pair inputs or outputs: by name, and a tuple's items in order with a dictionary's."""
    positions = [[name for name in side if name.isdigit()] for side in (before, after)]
    pairs = {name: name for name in before if name in after}
    if len(positions[0]) == len(positions[1]):
        return pairs
    # A tuple has gained or lost an item, or has become a dictionary.
    pairs = {name: name for name in pairs if not name.isdigit()}
    free = [name for name in after if name not in pairs and "." not in name]
    for name in (name for name in before if name not in pairs and "." not in name):
        for other in free:
            if (name.isdigit() or other.isdigit()) and before[name]["shape"] == after[other][
                "shape"
            ]:
                pairs[name] = other
                free.remove(other)
                break
    return pairs


def pair_names(before: Tensors, after: Tensors) -> dict[str, str]:
    """Pair weights or layers by their paths, of which one may have lost its first part."""
    pairs = {name: name for name in before if name in after}
    taken = set()
    tails = {name.partition(".")[2]: name for name in after if name not in before}
    for name in (name for name in before if name not in after):
        tail = name.partition(".")[2]
        other = tail if tail in after and tail not in before else tails.get(name)
        if other and other not in taken:
            pairs[name] = other
            taken.add(other)
    return pairs


def guess_names(before: Tensors, after: Tensors) -> dict[str, str]:
    """Also pair renamed weights, by shape and order. Only equal outputs show that to be right."""
    pairs = pair_names(before, after)
    taken = set(pairs.values())
    free: dict[tuple[object, ...], list[str]] = {}
    for name in (name for name in after if name not in taken):
        free.setdefault((name.rpartition(".")[2], *after[name]["shape"]), []).append(name)
    for name in [name for name in before if name not in pairs]:
        alike = free.get((name.rpartition(".")[2], *before[name]["shape"]))
        if alike:
            pairs[name] = alike.pop(0)
    return pairs
