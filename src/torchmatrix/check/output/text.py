"""A check and a suggestion, for a terminal."""

from collections.abc import Iterable, Iterator

from torchmatrix.check.model import Check, Suggested, Suggestion
from torchmatrix.check.output.sections import Item, headline, items, sections, unchecked_items

OUR_MARK = "# From torchmatrix suggest."
_ROLES = {"newest": "Newest", "oldest": "Oldest", "fix": "Smallest move"}
_FLOORS = {True: "holds", False: "is not true", None: "could not be confirmed"}


def of_check(check: Check) -> str:
    """The lists of a check, and then its headline."""
    lines = []
    for section in sections(check):
        lines += [f"{section.title}:", *_listed(section.items), ""]
    return "\n".join([*lines, f"{headline(check)}."]) + "\n"


def of_suggestion(found: Suggestion) -> str:
    """Each suggested stack with its changes, and the releases that were tried."""
    lines = ["Current: " + ", ".join(f"{n} {v}" for n, v in found.current.items()), ""]
    for stack in found.stacks:
        lines += [*_of_stack(stack, found.package), ""]
    if found.floor:
        lines.append(f"Your {found.floor} {_FLOORS[found.floor_holds]}.")
        lines += [*_listed(items(found.floor_breaks)), ""]
    if found.tried:
        lines.append("Tried: " + ", ".join(f"{n} ({word})" for n, word in found.tried.items()))
    examined = found.stacks[0].check.examined if found.stacks else []
    return "\n".join([*lines, *found.notes, *examined]) + "\n"


def constraints(stack: Suggested) -> str:
    """A suggested stack as a constraints file for pip."""
    settings = [f"# {n} {v}" for n, v in stack.pins.items() if n in ("python", "cuda")]
    pins = [f"{n}=={v}" for n, v in stack.pins.items() if n not in ("python", "cuda")]
    return "\n".join([f"{OUR_MARK} {headline(stack.check)}.", *settings, *pins, ""])


def _of_stack(stack: Suggested, package: str | None) -> Iterator[str]:
    check = stack.check
    what = f" {package} {stack.pins[package]}" if package else ""
    yield f"{_ROLES[stack.role]}:{what}".rstrip() + f"\n  {headline(check)}."
    yield from (f"  {move}" for move in check.moves if not package or move.cause == "forced")
    for change in stack.changes:
        place = f"{change.file}:{change.line}" if change.line else change.file
        yield f"  {place}" + (f" ({change.note})" if change.note else "")
        if change.old:
            yield f"    - {change.old.strip()}"
        yield f"    + {change.new.strip()}"
    for title, listed in (
        ("It breaks", items(check.open_breaks)),
        ("Could not be checked", unchecked_items(check)),
        (f"{package} {stack.next} is held back by", items(stack.held_back_by)),
    ):
        if listed:
            yield f"  {title}:"
            yield from (f"  {line}" for line in _listed(listed))


def _listed(listed: Iterable[Item]) -> Iterator[str]:
    for item in listed:
        grade = f" [{item.evidence}]" if item.evidence else ""
        said = ": ".join(filter(None, map(_in_one_line, [item.name, item.text]))) + grade
        places = ", ".join(map(_in_one_line, item.places))
        if item.details or len(item.places) > 1:
            yield f"  {said}"
            yield from (f"      {_in_one_line(line)}" for line in (places, *item.details) if line)
        else:
            yield f"  {said}" + (f" ({places})" if places else "")


def _in_one_line(text: str) -> str:
    return " ".join(text.split())
