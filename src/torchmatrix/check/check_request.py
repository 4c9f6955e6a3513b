"""From a project and the command line to the two stacks that are to be compared."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from torchmatrix.check.model import Unpinned
from torchmatrix.check.own_environment import find_own_environment
from torchmatrix.check.pin_arguments import PinArguments, read_pin_arguments
from torchmatrix.errors import InputError
from torchmatrix.evidence.estimates import exact_versions
from torchmatrix.evidence.knowledge import Knowledge, load_knowledge
from torchmatrix.families import TORCH_FAMILY
from torchmatrix.findings import Location, Unchecked
from torchmatrix.matrix.indexes import combined
from torchmatrix.matrix.model import Kind, Pin, Stack
from torchmatrix.matrix.repinning import freed, names_in, with_exact, with_pin
from torchmatrix.project.code.distributions import likely_distributions
from torchmatrix.project.code.model import Scan
from torchmatrix.project.code.scanning import scan
from torchmatrix.project.pins import ProjectPins, read_project
from torchmatrix.releases import builds
from torchmatrix.uses.relevance import packages_had
from torchmatrix.versions import can_meet, floor_of, minor, release, satisfies
from torchmatrix_probe import DEFAULT_TIMEOUT


@dataclass(frozen=True)
class CheckRequest:
    """The project and the flags that `check` was given."""

    path: Path
    start: Sequence[str] = ()
    to: Sequence[str] = ()
    tests: Sequence[str] = ()
    command: str | None = None
    setup: Sequence[str] = ()
    accepted: Sequence[str] = ()
    cases: Path | None = None
    timeout: float = DEFAULT_TIMEOUT
    fresh: bool = False
    share: Sequence[str] = ()
    compares: bool = True
    tolerance: float | None = None
    checkpoints: Sequence[str] = ()
    trusts_checkpoints: bool = False
    # The timed runs on each stack. None leaves it to the command's length and the noise.
    repeat: int | None = None
    max_slowdown: float | None = None
    max_memory_growth: float | None = None


@dataclass
class Upgrade:
    """A project, with the stack that it has and the one that it wants."""

    request: CheckRequest
    knowledge: Knowledge
    pins: ProjectPins
    scan: Scan
    current: Stack
    # What is asked for, beside every other pin as it was.
    wanted: Stack
    # What was asked for, and so may not move. Python and CUDA count.
    fixed: frozenset[str] = frozenset()
    # False when nothing says which releases are in use. The candidate is then judged alone.
    knows_current: bool = True
    # Where it is set, `current` only describes it.
    interpreter: Path | None = None
    # Whether the command line names tests, as opposed to a matrix.yaml.
    asks_for_tests: bool = False
    # A known failure that counts whether or not the project triggers it.
    focus: str | None = None
    assumptions: list[str] = field(default_factory=list)
    # Those that the verdict cannot be understood without.
    notes: list[str] = field(default_factory=list)
    unchecked: list[Unchecked] = field(default_factory=list)
    unpinned: list[Unpinned] = field(default_factory=list)

    @property
    def named(self) -> set[str]:
        """The packages that either stack asks for."""
        return names_in(self.current) | names_in(self.wanted)

    @property
    def present(self) -> set[str]:
        """The packages that the project is taken to have, including those that others bring."""
        return packages_had(self.named, self.knowledge)

    @property
    def asked(self) -> list[str]:
        """What was asked for and is not so already. Python and CUDA count."""
        wanted, current = self.wanted.pins_as_text, self.current.pins_as_text
        return sorted(name for name in self.fixed if wanted.get(name) != current.get(name))

    @property
    def immovable(self) -> frozenset[str]:
        """What may not move to make way. With no move asked for, that is every pin."""
        return self.fixed if self.asked else self.fixed | set(self.wanted.pins_as_text)

    def place_of(self, name: str) -> Location | None:
        """The line of the project's files that pins a package."""
        wanted = self.pins.get(name)
        return Location(wanted.file, wanted.line) if wanted and wanted.file else None

    def moved_to(self, name: str, version: str) -> "Upgrade":
        """The same upgrade, to this release and with the other packages of its time."""
        stack = replace(self.wanted, as_of=None, name=f"{name}{version}")
        stack = (
            replace(stack, python=version) if name == "python" else with_exact(stack, name, version)
        )
        return replace(self, wanted=stack, fixed=self.fixed | {name})


def read_upgrade(
    request: CheckRequest, *, searched: str | None = None, needs_current: bool = True
) -> Upgrade:
    """Read the project's pins and code, and work out the two stacks to compare.

    `searched` is a package that the caller is going to move.
    """
    if not request.path.exists():
        raise InputError(f"{request.path}: no such file or folder")
    if request.command is not None and not request.command.strip():
        raise InputError("--command is empty, so it would pass on any stack")
    start, to = read_pin_arguments(request.start, "--from"), read_pin_arguments(request.to, "--to")
    pins, code = read_project(request.path), scan(request.path)
    knowledge = load_knowledge(request.cases)
    if not pins.get("pytest"):
        code = _without_pytest(code)
    own = pins.stack("candidate")
    upgrade = Upgrade(request, knowledge, pins, code, own, own)
    upgrade.asks_for_tests = bool(request.tests or request.command)
    try:
        upgrade.request = _with_the_matrix(request)
    except InputError as error:  # It may be another tool's file.
        upgrade.unchecked.append(Unchecked("matrix", f"it was not read: {error.message}"))
    if pins.unknown_torch and not own.pin("torch"):
        upgrade.current = upgrade.wanted = own = with_pin(own, Pin("torch", "any", Kind.ANY))
    if "torch" in start.names or start.interpreter:
        pins = replace(pins, unread=[each for each in pins.unread if each != pins.unknown_torch])
    _take_in(upgrade, pins)
    upgrade.unchecked += code.unread
    before = _starting_from(start, upgrade)
    subjects = {*to.names, *filter(None, [searched])}
    if needs_current and not request.start and _left_open(before, subjects):
        before = _from_its_environment(upgrade) or before
    if request.start and not request.to:
        if not own.pins_as_text:
            raise InputError(f"no pins were found in {request.path}; say where to go with --to")
        upgrade.fixed = frozenset(own.pins_as_text)
    else:
        upgrade.wanted, upgrade.fixed = (
            to.over(before if subjects or request.start else own),
            to.names,
        )
    if to.file:
        _take_in(upgrade, to.file)
    upgrade.current = replace(before, name="current")
    upgrade.wanted = replace(upgrade.wanted, name="candidate", as_of="today")
    _add_what_it_imports(upgrade)
    if not (upgrade.current.pins_as_text or not needs_current):
        raise InputError(f"no pins were found in {request.path}; give the current ones with --from")
    if start.file and not request.to and before.pin("torch") == own.pin("torch"):
        upgrade.current = replace(upgrade.current, as_of="today")
        upgrade.assumptions.append("torch does not move, so both sides are resolved as of today")
    elif not upgrade.interpreter:
        _note_what_is_left_open(upgrade, {*upgrade.asked, *filter(None, [searched])})
    return upgrade


def with_code_of(path: Path, upgrade: Upgrade) -> Upgrade:
    """The same upgrade, with the code that is now at `path`."""
    code = scan(path)
    return replace(upgrade, scan=code if upgrade.pins.get("pytest") else _without_pytest(code))


def _without_pytest(code: Scan) -> Scan:
    """Drop the uses of pytest, which is lent to the tests and is in neither environment."""
    uses = [use for use in code.uses if use.lookup.route[0] != "pytest"]
    modules = {name: use for name, use in code.modules.items() if name != "pytest"}
    return replace(code, uses=uses, modules=modules)


def _with_the_matrix(request: CheckRequest) -> CheckRequest:
    """A project's matrix.yaml says what it accepts, and how its tests are set up."""
    file = request.path / "matrix.yaml"
    if not file.is_file():
        return request
    from torchmatrix.matrix.matrix import read_matrix

    matrix = read_matrix(file)
    request = replace(request, accepted=[*request.accepted, *matrix.accepted])
    if not matrix.project:
        return request
    tests = request.tests or (() if request.command else matrix.project.tests)
    share = [*request.share, *map(str, matrix.project.shared)]
    return replace(request, tests=tests, setup=request.setup or matrix.project.setup, share=share)


def _take_in(upgrade: Upgrade, pins: ProjectPins) -> None:
    upgrade.assumptions += [line for line in pins.assumptions if line not in pins.loose_notes]
    for each in pins.unread:
        message = f"{each.reason}: {each.text}" if each.text else each.reason
        upgrade.unchecked.append(
            Unchecked("pins", message, location=Location(each.file, each.line or 0))
        )


def _starting_from(start: PinArguments, upgrade: Upgrade) -> Stack:
    own = upgrade.current
    if start.interpreter:
        upgrade.interpreter = start.interpreter
        return _from_an_interpreter(start.interpreter, upgrade)
    if start.file:
        _take_in(upgrade, start.file)
        # A freeze names the project's private packages, but not where they come from.
        return replace(start.stack, indexes=combined([*start.stack.indexes, *own.indexes]))
    if "torch" in start.names and start.stack.pin("torch") != own.pin("torch") and own.pin("torch"):
        own = replace(freed(own, *TORCH_FAMILY), python=None, cuda=None)
    return start.over(own)


def _from_an_interpreter(interpreter: Path, upgrade: Upgrade) -> Stack:
    from torchmatrix.install.environments.model import Environment

    if not interpreter.is_file():
        raise InputError(f"--from: {interpreter} is not a program; give the path of a python")
    held = Environment(Stack("", interpreter=interpreter), interpreter).examine(ask_torch=False)
    return _as_installed(minor(held.python), held.packages, upgrade)


def _from_its_environment(upgrade: Upgrade) -> Stack | None:
    """What the project's own environment holds, unless that has another torch than is pinned."""
    path, pin = upgrade.request.path, upgrade.current.pin("torch")
    if not (found := find_own_environment(path if path.is_dir() else path.parent)):
        return None
    if pin and pin.kind is not Kind.URL and not satisfies(pin.specifier, found.packages["torch"]):
        return None
    upgrade.interpreter = found.interpreter
    upgrade.notes.append(f"The current versions are those installed in {found.folder}.")
    return _as_installed(found.python or upgrade.current.python, found.packages, upgrade)


def _as_installed(python: str | None, packages: Mapping[str, str], upgrade: Upgrade) -> Stack:
    """The project's packages at the versions that are installed."""
    stack = replace(upgrade.current, python=python, cuda=None)
    imported = {name for module in upgrade.scan.modules for name in likely_distributions(module)}
    names = {pin.name for pin in stack.pins} | (imported & upgrade.knowledge.packages)
    for name in sorted((names | {"torch", "numpy", "pillow"}) & packages.keys()):
        stack = with_exact(stack, name, packages[name].partition("+")[0].partition(".post")[0])
    return stack


def _add_what_it_imports(upgrade: Upgrade) -> None:
    """List the imports that no file pins, and add to both stacks those that the catalogue knows."""
    declared = {each.name for each in (*upgrade.pins.wanted, *upgrade.pins.optional)}
    for module, use in upgrade.scan.modules.items():
        names = likely_distributions(module)
        if module in upgrade.scan.maybe_own:
            continue
        if not declared & set(names):
            upgrade.unpinned.append(Unpinned(module, names[0], use.file, use.line))
        if names[0] in upgrade.knowledge.packages and names[0] != "setuptools":
            for side in ("current", "wanted"):
                stack: Stack = getattr(upgrade, side)
                if names[0] not in names_in(stack):
                    setattr(upgrade, side, with_pin(stack, Pin(names[0], "any", Kind.ANY)))


def _note_what_is_left_open(upgrade: Upgrade, subjects: Collection[str]) -> None:
    left_open = _left_open(upgrade.current, subjects)
    if left_open := [name for name in left_open if name in upgrade.present]:
        upgrade.knows_current = False
        upgrade.notes.append(
            f"Nothing says which {' or '.join(left_open)} is in use now, so the candidate was "
            "judged alone. To compare it with what you have, add --from."
        )


def _left_open(stack: Stack, subjects: Collection[str]) -> list[str]:
    """Of the packages that a move is about, those whose current release the pins do not tell.

    A move of Python or CUDA, or of a package that the stack lacks, is about torch.
    """
    names = names_in(stack)
    about = sorted({*names, "torch"}.intersection(subjects)) or ["torch"]

    def is_told(name: str) -> bool:
        # Each torchvision and torchaudio is made for one torch.
        together = TORCH_FAMILY if name in TORCH_FAMILY else (name,)
        if name in TORCH_FAMILY and _names_its_torch(stack):
            return True
        return any(_is_one_release(stack, each) for each in names.intersection(together))

    return [name for name in about if not is_told(name)]


def _names_its_torch(stack: Stack) -> bool:
    """Whether an exact pin requires one release of torch, as each vllm does."""
    known = (builds.release(*each) for each in exact_versions(stack).items())
    return any(it and it.requires.get("torch", "").startswith("==") for it in known)


def _is_one_release(stack: Stack, name: str) -> bool:
    """Whether its pin allows one minor release at most."""
    pin = stack.pin(name)
    if not pin or pin.kind is not Kind.RANGE:
        return not pin or pin.kind is not Kind.ANY
    if not (floor := floor_of(pin.specifier)):
        return False
    first, second, *_ = (*release(name, floor), 0, 0)
    return not can_meet(pin.specifier, f">={first}.{second + 1}")
