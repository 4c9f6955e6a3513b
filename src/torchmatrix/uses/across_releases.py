"""What the index adds to a lookup, in a real environment too: ancestors, the past, and moves."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from torchmatrix.project.code.model import INSTANCE, Lookup, dotted
from torchmatrix.releases.names import NameIndex, View
from torchmatrix.releases.names.moves import Move
from torchmatrix.uses.indexed import Releases
from torchmatrix.uses.lookups import Answer
from torchmatrix.versions import release, within

# Asking every release would take too long, and few names last for less than this share of them.
_RELEASES_ASKED = 8
_SLOW_TOKENIZER = "transformers.PreTrainedTokenizer"


class AcrossReleases:
    """Answers for the versions of one side of a move."""

    def __init__(self, names: NameIndex, versions: Mapping[str, str]) -> None:
        self._names, self._versions = names, versions
        self._releases = Releases(versions, names=names)
        self.view = self._releases.view
        self._ancestors: dict[tuple[str, ...], list[str]] = {}
        self._existed: dict[tuple[str, ...], bool | None] = {}
        self._moves: dict[str, Move | None] = {}
        self._samples: dict[str, list[View]] = {}

    def spellings_of(self, lookup: Lookup) -> list[str]:
        """The use's name, and the same with each ancestor of its class in that class's place."""
        route = lookup.route
        end = next((at for at in range(2, len(route) + 1) if _ends_a_class(route, at)), 0)
        owner = route[: end + 1] if route[end : end + 1] == (INSTANCE,) else route[:end]
        if end and owner not in self._ancestors:
            self._ancestors[owner] = self._ancestors_of(owner, lookup.modules)
        rest = dotted(route[end:])
        others = [f"{it}.{rest}" if rest else it for it in self._ancestors[owner]] if end else []
        return list(dict.fromkeys([lookup.name, *others]))

    def once_existed(self, route: tuple[str, ...], modules: int) -> bool | None:
        """Whether other releases have the name. None if its package is not indexed."""
        if route not in self._existed:
            views = self.sample_of(route[0])
            routes = [(route, modules), *((it, None) for it in self._by_its_class(route, modules))]
            found = (view.find(*it) for it in routes for view in reversed(views))
            is_there = any(it.state == "found" and it.is_followed for it in found)
            self._existed[route] = is_there if views else None
        return self._existed[route]

    def once_took(self, function: Lookup, keywords: Sequence[str]) -> bool:
        """Whether other releases take one of these keywords. True if that is not known."""
        views = self.sample_of(function.route[0])
        told = (it.examine(it.find(*function[:2]), 0, keywords, False) for it in views)
        refused = [it.get("refused", ()) for it in told if it.get("has_signature")]
        return not refused or any(len(it) < len(keywords) for it in refused)

    def beyond(self, lookup: Lookup, answer: Answer, followed: int) -> Answer:
        """Go on where a lookup stopped early: at an attribute that only an instance has, or at a
        name that has moved, whose removed methods and keywords would else show only once it is
        imported again.
        """
        route = lookup.route
        end = route.index(INSTANCE) if INSTANCE in route else followed
        if answer.state == "found" and not answer.is_followed and route[end + 2 :]:
            deeper = self._releases.answer(lookup)
            return deeper if deeper.has_failed and deeper.at > end + 1 else answer
        is_a_plain_call = not end and lookup.positional is not None
        end = len(route) if is_a_plain_call else end
        is_stopped = answer.state == "gone" and answer.at < end < len(route) + is_a_plain_call
        if is_stopped and (move := self._move(dotted(route[:end]))) and move.is_same:
            address = tuple(move.to.split("."))
            moved = lookup._replace(route=address + route[end:], modules=1, imported=1)
            there = self._releases.answer(moved)
            is_further = there.at >= len(address) or bool(there.refused)
            if there.state != "unindexed" and there.state != "found" and is_further:
                return replace(there, at=there.at + end - len(address))
        return answer

    def _by_its_class(self, route: tuple[str, ...], modules: int) -> list[tuple[str, ...]]:
        """Other routes to an attribute of a result. Older releases have fewer annotations."""
        owner = self.view.find(route[:-1], modules) if route[-2:-1] == (INSTANCE,) else None
        if not (owner and owner.is_followed and owner.entry.kind == "class"):
            return []
        # Before transformers 4, AutoTokenizer gave the tokenizers that are written in Python.
        is_auto = route[-3] == "PreTrainedTokenizerFast"
        slow = (
            [_SLOW_TOKENIZER] if is_auto and within(">=5", [self._versions["transformers"]]) else []
        )
        return [(*it.split("."), *route[-2:]) for it in (owner.defined_as, *slow)]

    def _move(self, name: str) -> Move | None:
        if name not in self._moves:
            package = self._names.package_of(name.partition(".")[0]) or ""
            version = self._versions.get(package)
            self._moves[name] = self._names.move(name, version) if version else None
        return self._moves[name]

    def successor_of(self, name: str) -> str:
        """A sentence that names what to use in place of a name that is gone, if that is known."""
        move = self._move(name)
        return f"Use `{move.to}`." if move else ""

    def versions_with(self, name: str, needed_by: str) -> str:
        """What to do when one package needs a name that another lacks."""
        history = self._names.history(name)
        if not history or history.package not in self._versions:
            return ""
        package, (first, last) = history.package, history.ranges[-1]
        if last and release(package, last) < release(package, self._versions[package]):
            return f"Upgrade {needed_by}, or stay on {package}<={last}."
        return f"Use {package}>={first}, or an older {needed_by}."

    def new_name_of(self, keyword: str, function: str) -> str:
        """The same for a keyword."""
        new = self.new_keyword(keyword, function)
        return f"Pass `{new}=`." if new else ""

    def new_keyword(self, keyword: str, function: str) -> str | None:
        """What a keyword that is gone is called now, if that is known."""
        history = self._names.history(function, keyword=keyword)
        return history.moved_to if history else None

    def _ancestors_of(self, owner: tuple[str, ...], modules: int) -> list[str]:
        views = [self.view] if self.view.has(owner[0]) else self.sample_of(owner[0])[-1:]
        return [base for view in views for base in view.bases(view.find(owner, modules))]

    def sample_of(self, top_level: str) -> list[View]:
        """Releases that are spread over the package's life, from the oldest to the newest."""
        if top_level not in self._samples:
            package = self._names.package_of(top_level) or ""
            releases = self._names.releases(package) if package else []
            chosen = releases[:: -(len(releases) // _RELEASES_ASKED + 1)][::-1]
            chosen = list(dict.fromkeys([*releases[:1], *chosen]))
            self._samples[top_level] = [self._names.at({package: it}) for it in chosen]
        return self._samples[top_level]


def _ends_a_class(route: tuple[str, ...], end: int) -> bool:
    """Whether the step is a class by its spelling, or a function whose result is used."""
    return route[end - 1].lstrip("_")[:1].isupper() or route[end : end + 1] == (INSTANCE,)
