"""Look names up in this environment. A script: `lookups QUESTIONS ANSWERS`.

It writes a JSON line before each step that runs a package's code, so that a crash or a hang has
a name, and one for each answer. It imports and inspects; it calls nothing that the project calls.
"""

from __future__ import annotations

import json
import os
import sys
import traceback
import warnings
from importlib import import_module
from types import ModuleType
from typing import Any, Callable, Sequence, TextIO

from torchmatrix_probe.runner.survey import survey_packages
from torchmatrix_probe.scripts import callables, import_guard, moved_names
from torchmatrix_probe.scripts.function_facts import INSTANCE, STAR

_NEVER_IMPORTED = ("antigravity", "this", "__main__")
_WARNINGS = (DeprecationWarning, FutureWarning)


class Stopped(Exception):
    def __init__(self, **answer: Any) -> None:
        self.answer = answer


class Finder:
    def __init__(self, out: TextIO, fatal: dict[str, Any]) -> None:
        self.out, self.fatal = out, fatal
        # For each step already taken: its object or its failure, and what it warned of.
        self.taken: dict[str, tuple[Any, list[str]]] = {}
        self.unloaded: set[str] = set()
        self.seen = set(sys.modules)
        self.loaded: set[str] = set()

    def write(self, line: dict[str, Any]) -> None:
        """Write one line of JSON at once, so that a crash does not lose it."""
        self.out.write(json.dumps(line) + "\n")
        self.out.flush()

    def answer(self, route: Sequence[str], modules: int, imported: int, *call: Any) -> Any:
        """Follow a dotted name, and say whether it exists and would take the call."""
        answer: dict[str, Any] = {"state": "found", "deprecations": []}
        found: Any = None
        owner: Any = None
        at = 0
        try:
            for at, step in enumerate(route):
                if step == INSTANCE and not isinstance(found, type):
                    found = callables.returned_by(found)
                    if found is None:
                        return {**answer, "is_followed": False}
                if step in (INSTANCE, STAR):
                    continue
                owner, path = found, route[: at + 1]
                found, warned = self.step(owner, path, at < modules, at < imported)
                answer["deprecations"] += [(at, text) for text in warned]
                if ".".join(path) in self.unloaded:
                    answer["unloaded"] = ".".join(path)
                if INSTANCE in path and not callables.is_method(owner, step):
                    return {**answer, "is_followed": at == len(route) - 1}
                if found is None and at < len(route) - 1:
                    return answer
            answer["value"] = _plain(found)
            if call[0] is not None:
                self.announce(".".join(route) + " called")
                is_bound = INSTANCE in route and callables.takes_self(owner, route[-1])
                told = callables.examine(found, is_bound, *call)
                answer["deprecations"] += [(len(route), it) for it in told.pop("deprecations", ())]
                answer.update(told, at=at)
        except Stopped as stopped:
            answer.update(stopped.answer, at=at)
            if answer["state"] == "gone" and not answer.get("is_tentative"):
                wanted = route[max(at, imported - 1)]
                answer["elsewhere"] = moved_names.find(route[0], wanted, route[: at + 1])
        return answer

    def announce(self, key: str) -> None:
        """Report a step before taking it. One that crashed or hung before is not taken again."""
        if key in self.fatal:
            raise Stopped(**self.fatal[key])
        self.write({"step": key})

    def step(self, owner: Any, path: Sequence[str], is_module: bool, is_import: bool) -> Any:
        """Take one step of a dotted name, once, and return its object and its warnings."""
        key = ".".join(path) + (" as a module" if is_module else " imported" if is_import else "")
        if key not in self.taken:
            self.announce(key)
            with warnings.catch_warnings(record=True) as caught:
                warnings.simplefilter("always")
                try:
                    found = self.take(owner, path, is_module, is_import)
                except Stopped as stopped:
                    found = stopped
            self.taken[key] = found, [str(it.message) for it in caught if _is_ours(it, found)]
        if isinstance(self.taken[key][0], Stopped):
            raise self.taken[key][0]
        return self.taken[key]

    def take(self, owner: Any, path: Sequence[str], is_module: bool, is_import: bool) -> Any:
        """Import the module or get the attribute that `path` ends with, or raise Stopped."""
        step, name = path[-1], ".".join(it for it in path if it not in (INSTANCE, STAR))
        if path[0] in _NEVER_IMPORTED:
            return None
        if is_module:
            return self.attempt(lambda: import_module(name), name)
        is_starred = path[-2] == STAR
        if is_starred and not _is_exported(owner, step):
            raise _stopped("gone", NameError(f"name '{step}' is not defined"))
        try:
            return self.attempt(lambda: getattr(owner, step), name, step)
        except Stopped as stopped:
            missing = stopped
        if missing.answer["state"] != "gone":
            raise missing
        if isinstance(owner, ModuleType) and hasattr(owner, "__path__"):
            module = f"{owner.__name__}.{step}"
            try:
                found = self.attempt(lambda: import_module(module), module)
                self.unloaded.update(() if is_import or is_starred else [name])
                return found
            except Stopped as stopped:
                if stopped.answer["state"] != "gone":
                    raise
        if is_import:
            error = ImportError(f"cannot import name '{step}' from '{name.rpartition('.')[0]}'")
            said = missing.answer["error"].partition("\n")[2]
            raise _stopped("gone", error, said)
        if INSTANCE in path and callables.is_set_on_instances(owner, step):
            return None
        if INSTANCE in path and callables.makes_attributes(owner):
            doubt = "its class no longer defines it, but makes some attributes on request"
            raise Stopped(state="unknown", error=doubt, is_tentative=True)
        is_settled = isinstance(owner, (ModuleType, type)) and INSTANCE not in path
        raise Stopped(**missing.answer, is_tentative=not is_settled)

    def attempt(self, action: Callable[[], Any], name: str, attribute: str = "") -> Any:
        """Run an import or a getattr, and turn its exception into Stopped."""
        try:
            return action()
        except BaseException as error:  # An import may even call sys.exit().
            if isinstance(error, import_guard.OwnCode):
                raise _stopped("unknown", error) from None
            frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
            in_modules = [it for it in frames if it.f_code.co_name == "<module>"]
            self.loaded.update(str(it.f_globals["__name__"]) for it in in_modules)
            _forget_orphans()
            if isinstance(error, ModuleNotFoundError) and error.name == name:
                raise _stopped("gone" if "." in name else "absent", error) from None
            is_missing = attribute and isinstance(error, AttributeError) and not in_modules
            stopped = _stopped("gone" if is_missing else "broken", error)
            names = {str(it.f_globals.get("__name__")).partition(".")[0] for it in frames}
            stopped.answer["through"] = sorted(names)
            raise stopped from None

    def newly_loaded(self) -> list[str]:
        """The top-level modules that were imported, or began to be, since the last call."""
        if len(sys.modules) != len(self.seen):
            self.loaded.update(sys.modules.keys() - self.seen)
            self.seen = set(sys.modules)
        loaded, self.loaded = self.loaded, set()
        return sorted({name.partition(".")[0] for name in loaded})


def _names_in(module: object) -> dict[str, Any]:
    try:
        return dict(object.__getattribute__(module, "__dict__"))  # Wakes no lazy module.
    except AttributeError:
        return {}


def _stopped(state: str, error: BaseException, more: str = "") -> Stopped:
    raises = [kind.__name__ for kind in type(error).__mro__]
    cause, text = error.__cause__, f"{type(error).__name__}: {error}"
    while cause and cause.__cause__:
        cause = cause.__cause__
    if cause and str(cause) not in text:
        text += f" ({type(cause).__name__}: {cause})"
    return Stopped(state=state, error=f"{text}\n{more}".strip()[:2000], raises=raises)


def _forget_orphans() -> None:
    """A failed package leaves its submodules behind, and a later import of one would succeed."""
    for name in sorted(sys.modules):
        parent = name.rpartition(".")[0]
        spec = _names_in(sys.modules[name]).get("__spec__")
        if parent and parent not in sys.modules and getattr(spec, "name", None) == name:
            del sys.modules[name]


def _is_exported(module: Any, name: str) -> bool:
    listed = getattr(module, "__all__", None)
    return name in listed if listed is not None else name[0] != "_" and name in vars(module)


def _is_ours(warning: warnings.WarningMessage, found: object) -> bool:
    """A deprecation of this very name, and not of something that its package uses."""
    text = str(warning.message).lower()
    if not issubclass(warning.category, _WARNINGS) and "deprecat" not in text:
        return False
    return warning.filename in (__file__, import_module.__code__.co_filename) or (
        isinstance(found, ModuleType)
        and warning.filename == _names_in(found).get("__file__")
        and found.__name__.rpartition(".")[2].lower() in text
    )


def _plain(value: object) -> list[object]:
    simple = (str, int, float, type(None))
    if isinstance(value, (tuple, list)) and all(isinstance(it, simple) for it in value):
        return [list(value)] if len(value) < 10 else []
    if isinstance(value, simple):
        return [value] if len(str(value)) < 200 else []
    # A test can only ask whether a function or a module is there.
    return [True] if callable(value) or isinstance(value, ModuleType) else []


def main(questions: str, answers: str) -> None:
    """Read the questions' file, and append an answer to each to the answers' file."""
    with open(questions) as file:
        asked = json.load(file)
    import_guard.keep_out(asked["project"])
    sys.argv[1:] = []
    with open(answers, "a") as out:
        finder = Finder(out, asked["fatal"])
        finder.write({**survey_packages(), "distributions": import_guard.distributions()})
        for lookup in asked["lookups"]:
            try:
                answer = finder.answer(*lookup)
            except Exception as error:  # An object that resists being inspected.
                answer = {"state": "unknown", "at": len(lookup[0]) - 1, "error": repr(error)}
            finder.write({**answer, "loaded": finder.newly_loaded()})
    os._exit(0)  # A package's threads and exit handlers are not waited for.


if __name__ == "__main__":
    main(*sys.argv[1:])
