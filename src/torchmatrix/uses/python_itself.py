"""What later Pythons have dropped from the standard library, which the index does not hold."""

from collections.abc import Mapping

from torchmatrix.project.code.model import Lookup
from torchmatrix.uses.lookups import Answer, raising
from torchmatrix.versions import release

_ABSTRACT = """Callable Collection Container Generator Hashable ItemsView Iterable Iterator KeysView
Mapping MappingView MutableMapping MutableSequence MutableSet Reversible Sequence Set Sized"""
# By the release that dropped them. distutils is left out, as setuptools provides it.
_DROPPED = {
    (3, 8): "time.clock platform.linux_distribution platform.dist",
    (3, 9): "fractions.gcd base64.encodestring base64.decodestring dummy_threading",
    (3, 10): " ".join(
        ["parser symbol formatter", *(f"collections.{it}" for it in _ABSTRACT.split())]
    ),
    (3, 11): "inspect.getargspec inspect.formatargspec asyncio.coroutine binhex",
    (3, 12): "imp asynchat asyncore smtpd configparser.SafeConfigParser pkgutil.ImpImporter",
    (3, 13): "aifc audioop cgi cgitb chunk crypt imghdr lib2to3 pipes sndhdr sunau telnetlib uu",
}
_SINCE = {name: since for since, names in _DROPPED.items() for name in names.split()}


def answer(lookup: Lookup, versions: Mapping[str, str]) -> Answer:
    """Whether a name is one of those that are gone. Of any other, nothing is known."""
    for at, step in enumerate(lookup.route[:2]):
        since = _SINCE.get(".".join(lookup.route[: at + 1]))
        if since and versions.get("python"):
            if release("python", versions["python"])[:2] < since:
                return Answer("found")
            if not at:
                return raising("absent", at, f"ModuleNotFoundError: No module named '{step}'")
            kind = "ImportError" if at < lookup.imported else "AttributeError"
            return raising("gone", at, f"{kind}: '{lookup.route[0]}' has no '{step}'")
    return Answer("unindexed")
