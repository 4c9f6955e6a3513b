"""Which release a pin means, and which moment in time a stack belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta, timezone

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from torchmatrix.errors import Unfinished, Uninstallable
from torchmatrix.matrix.markers import can_hold
from torchmatrix.matrix.model import Kind, Pin, Stack
from torchmatrix.matrix.pins import OLDEST_PYTHON
from torchmatrix.releases.package_index import File, Index

# Time for a release's partners, such as torchvision, to follow it.
SETTLING = timedelta(days=30)
_CHOSEN_HERE = (Kind.EXACT, Kind.SERIES, Kind.LATEST, Kind.PRE)


@dataclass(frozen=True)
class Choice:
    pin: Pin
    # The files that fit the pin: of one release, unless the resolver is left to choose.
    files: Sequence[File] = ()
    version: Version | None = None

    @property
    def requirement(self) -> str:
        # `==` would let another build of that version, such as +cpu, stand in.
        return self.pin.requirement(f"==={self.version}" if self.version else None)


def choose(pin: Pin, stack: Stack, index: Index) -> Choice:
    """Find the files that a pin means.

    `latest` and `1.9` are settled here: a resolver would fall back to older ones in silence.
    """
    if pin.kind is Kind.URL or not can_hold(pin.marker, stack.python):
        return Choice(pin)
    try:
        return _choose(pin, stack, index)
    except Uninstallable:
        if pin.marker:  # It may not apply to the Python that is chosen.
            return Choice(pin)
        raise


def _choose(pin: Pin, stack: Stack, index: Index) -> Choice:
    files = index.files(pin.name)
    if not files:
        index.confirm_it_is_an_index(other.name for other in stack.pins)
        raise index.absence_of(pin.name)
    usable = [f for f in files if pin.kind is Kind.EXACT or not f.yanked]
    fitting = _fitting(pin, [f for f in usable if f.is_for_linux or not f.tags])
    if not fitting:
        where = " on the project's index" if all(file.index for file in files) else ""
        raise Uninstallable(
            f"there is no {pin.name} {pin.text} for Linux{where}; {_nearest(pin, files)}",
            package=pin.name,
            involves=[pin.name],
        )
    limit = stated_cutoff(stack)
    in_time = [f for f in fitting if not (limit and f.uploaded and f.uploaded >= limit)]
    if not in_time:
        came_out = f"{_released(fitting):%Y-%m-%d}"
        raise Uninstallable(
            f"{pin.name} {pin.text} came out on {came_out}, after {stack.as_of}",
            involves=[pin.name],
        )
    if pin.kind not in _CHOSEN_HERE:
        return Choice(pin, in_time)
    newest = max(file.version for file in in_time)
    return Choice(pin, [file for file in in_time if file.version == newest], newest)


def stated_cutoff(stack: Stack) -> datetime | None:
    """The end of the stated day, in UTC: uv would read a bare date in the local time zone."""
    if stack.as_of in (None, "today"):
        return None
    day = date.fromisoformat(stack.as_of or "")
    return None if day >= now().date() else _midnight_after(day)


def cutoff_for(stack: Stack, choices: Sequence[Choice], index: Index) -> datetime | None:
    """The time after which no upload is considered for this stack. None means today."""
    if stack.as_of:
        return stated_cutoff(stack)
    if any(choice.pin.kind in (Kind.LATEST, Kind.PRE, Kind.NIGHTLY) for choice in choices):
        return None
    exact = [choice for choice in choices if choice.version]
    ranges = [choice for choice in choices if choice.pin.kind is Kind.RANGE and choice.files]
    for choice in exact:
        if not _released(choice.files) and index.is_on_the_default_index(choice.pin.name):
            raise no_upload_dates(choice.pin.name)
    if exact:  # A range, or a bare name, only has to be satisfiable by then.
        dates = [_released(choice.files, stack.python) for choice in choices]
    else:
        dates = [_closed_on(choice, index) for choice in ranges]
        if None in dates:
            return None
    newest = max(filter(None, dates), default=None)
    return newest and settled(newest)


def settled(released: datetime) -> datetime | None:
    """The cutoff that gives a release's partners time to follow it. None if that is to come."""
    cutoff = _midnight_after((released + SETTLING).date() - timedelta(days=1))
    return cutoff if cutoff < now() else None


def python_candidates(
    stack: Stack, choices: Sequence[Choice], cutoff: datetime | None
) -> list[str]:
    """The Pythons that had come out by then and that the pins have wheels for, newest first."""
    if stack.python:
        return [stack.python]
    every = pythons_by(cutoff or now())
    always = [choice.files for choice in choices if choice.files and not choice.pin.marker]
    only_wheels = [files for files in always if all(file.tags for file in files)]
    fitting = [
        python
        for python in every
        if all(any(file.suits(python) for file in files) for files in only_wheels)
    ]
    return [python for python in fitting if python in stack.pythons] or fitting or every[:1]


def pythons_by(moment: datetime) -> list[str]:
    """The Pythons that had come out by then.

    Newest first. Since 3.8, Python 3.N has come out in October of 2011 + N.
    """
    then = moment.date()
    newest = max(then.year - 2011 - (then < date(then.year, 10, 25)), OLDEST_PYTHON)
    return [f"3.{minor}" for minor in range(newest, OLDEST_PYTHON - 1, -1)]


def no_upload_dates(name: str) -> Unfinished:
    """The error for an index that cannot date this package."""
    return Unfinished(
        f"the index gives no upload dates for {name}, so the dependencies of this stack's time "
        "cannot be told; add 'as-of: today' to the stack, or use an index that has dates"
    )


def timestamp(cutoff: datetime | None) -> str | None:
    """A cutoff as uv and the lock take it."""
    return f"{cutoff:%Y-%m-%dT%H:%M:%SZ}" if cutoff else None


def now() -> datetime:
    """The current time in UTC."""
    return datetime.now(timezone.utc)


def _midnight_after(day: date) -> datetime:
    return datetime(day.year, day.month, day.day, tzinfo=timezone.utc) + timedelta(days=1)


def _fitting(pin: Pin, files: Sequence[File]) -> list[File]:
    allow_pre = True if pin.kind is Kind.PRE else None
    versions = set(SpecifierSet(pin.specifier).filter({f.version for f in files}, allow_pre))
    return [file for file in files if file.version in versions]


def _released(files: Sequence[File], python: str | None = None) -> datetime | None:
    """A wheel for a newer Python is often added months after the release."""
    suited = [file for file in files if python and file.suits(python)] or files
    return min((file.uploaded for file in suited if file.uploaded), default=None)


def _closed_on(choice: Choice, index: Index) -> datetime | None:
    """When a range's last release came out; None while it still takes the newest."""
    last = max(file.version for file in choice.files)
    if not any(v > last and not v.is_prerelease for v in index.releases(choice.pin.name)):
        return None
    return _released([file for file in choice.files if file.version == last])


def _nearest(pin: Pin, files: Sequence[File]) -> str:
    versions = sorted({f.version for f in files if not f.yanked and not f.version.is_prerelease})
    if pin.kind in (Kind.EXACT, Kind.SERIES) and not pin.specifier.startswith("==="):
        wanted = Version(pin.specifier.removeprefix("==").removesuffix(".*"))
        around = [v for v in versions if v < wanted][-2:] + [v for v in versions if v > wanted][:2]
    else:
        around = versions[-3:]
    return "the nearest are " + ", ".join(map(str, around)) if around else "it has no release"
