"""What a lock costs to download and to keep, and the order in which stacks share the most."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from torchmatrix.files import digest
from torchmatrix.install.cache.entries import Cache, Entry
from torchmatrix.install.locks.model import Lock, Package

# A heavy wheel gets a uv cache of its own, since uv cannot evict one version of a package.
_HEAVY_BYTES = 5_000_000
# Size on disk for each byte downloaded; see docs/cache.md.
_WHEEL_GROWTH, _LIGHT_GROWTH, _CONDA_GROWTH = 2.3, 5.0, 5.0


@dataclass(frozen=True)
class Part:
    entry: Entry
    download: int
    disk: int


def is_heavy(package: Package) -> bool:
    """Whether the wheel is large enough to be cached and evicted on its own."""
    return not package.from_sdist and (package.size >= _HEAVY_BYTES or package.name == "torch")


def wheel_entry(package: Package, lock: Lock, cache: Cache) -> Entry:
    """The cache entry of a heavy wheel."""
    identity = package.sha256 or (lock.python, lock.pytorch_pages, package.url or package.index)
    return cache.entry("wheels", f"{package.name}-{package.version}-{digest(identity)[:8]}")


def layer_part(package: Package, lock: Lock, cache: Cache) -> Part:
    """The cache entry in which a package is installed alone, with its sizes."""
    # What is built from source is built for one Python.
    identity = (package.sha256, lock.python if package.from_sdist or not package.sha256 else "")
    entry = cache.entry("layers", f"{package.name}-{package.version}-{digest(identity)[:8]}")
    growth = _WHEEL_GROWTH if is_heavy(package) else _LIGHT_GROWTH
    return Part(entry, package.size, int(package.size * growth))


def conda_entry(lock: Lock, cache: Cache) -> Entry:
    """The cache entry of the lock's packages from conda-forge."""
    name = f"pytorch-{lock.versions.get('torch')}-{lock.cuda}-py{lock.python}"
    return cache.entry("conda", f"{name}-{digest(lock.conda)[:8]}")


def environment_entry(lock: Lock, cache: Cache, builds: Sequence[str] = ()) -> Entry:
    """The cache entry of the lock's environment.

    `builds` tells apart wheels of one source that were built in different circumstances.
    """
    name = f"torch{lock.versions['torch']}-" if "torch" in lock.versions else ""
    key = digest(lock.python, lock.packages, lock.conda, builds)
    return cache.entry("environments", f"{name}py{lock.python}-{key}")


def heavy_parts(lock: Lock, cache: Cache) -> list[Part]:
    """The downloads that several stacks may share, with their sizes."""
    parts = [
        Part(wheel_entry(package, lock, cache), package.size, int(package.size * _WHEEL_GROWTH))
        for package in filter(is_heavy, lock.packages)
    ]
    if size := sum(package.size for package in lock.conda):
        parts.append(Part(conda_entry(lock, cache), size, int(size * _CONDA_GROWTH)))
    return parts


def missing_parts(lock: Lock, cache: Cache) -> list[Part]:
    """What installing the lock would add to the cache.

    Light wheels are counted with their environment, though some may be cached.
    """
    light = sum(package.size for package in lock.packages if not is_heavy(package))
    own = Part(environment_entry(lock, cache), light, int(light * _LIGHT_GROWTH))
    return [part for part in (*heavy_parts(lock, cache), own) if not part.entry.is_complete]


def still_to_download(locks: Iterable[Lock], cache: Cache) -> set[Part]:
    """What installing all these locks would add to the cache, each part once."""
    unbuilt = [lock for lock in locks if not environment_entry(lock, cache).is_complete]
    return {part for lock in unbuilt for part in missing_parts(lock, cache)}


def sharing_order(locks: Sequence[Lock | None], cache: Cache) -> list[int]:
    """Positions in `locks`, each stack followed by the one that reuses most of its bytes."""
    groups: dict[frozenset[Part], list[int]] = {}
    for position, lock in enumerate(locks):
        groups.setdefault(frozenset(heavy_parts(lock, cache) if lock else ()), []).append(position)
    order = groups.pop(frozenset(), [])
    at_hand = frozenset(part for parts in groups for part in parts if part.entry.is_complete)
    while groups:
        shared = {parts: sum(part.disk for part in parts & at_hand) for parts in groups}
        at_hand = max(shared, key=shared.__getitem__)
        order += groups.pop(at_hand)
    return order
