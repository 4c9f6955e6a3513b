"""Correct what was read from a release's source by what importing it showed."""

import ast
import re
from typing import Any

import msgspec
from msgspec.structs import replace

from torchmatrix.releases.names import definitions
from torchmatrix.releases.names.model import FUNCTIONS, ITSELF, UNNAMED, Entry, Modules, When
from torchmatrix.releases.names.wheel_names import WheelNames
from torchmatrix_probe.scripts.function_facts import EVERY_CALL

_GIVEN_TO_ALL = re.compile(
    r"__(doc|module|dict|weakref|name|file|path|package|loader|spec|cached|builtins|annotat\w+"
    r"|firstlineno|static_attributes|abstractmethods|parameters|orig_bases|slotnames|classcell"
    r"|conditional_annotations|warningregistry)__|_abc_\w+|_is_protocol"
)
_LONGEST_CHAIN = 20
# A module that says so of more names says it of any name, as scipy's deprecated modules do.
_MOST_REMOVALS = 500


def with_listing(read: WheelNames, listing: bytes) -> Modules:
    """A release's modules, given the JSON that the probe's `list_names` wrote of it."""
    return _Merge(read, msgspec.json.decode(listing)).merged()


class _Merge:
    def __init__(self, read: WheelNames, listing: dict[str, Any]) -> None:
        self._read, self._listing = read, listing
        self._modules = {name: dict(entries) for name, entries in read.modules.items()}

    def merged(self) -> Modules:
        for name, listed in self._listing["modules"].items():
            if all(part.isidentifier() for part in name.split(".")):
                when: When = "always" if listed.get("is_importable", True) else "lazily"
                self._modules.setdefault(name, {ITSELF: Entry("module", when=when, is_open=True)})
        for name, listed in self._listing["modules"].items():
            if name in self._modules:
                self._merge_module(name, listed)
        for name, listed in self._listing["classes"].items():
            self._merge_class(name, listed)
        self._mark_the_unloaded()
        return self._modules

    def _merge_module(self, name: str, listed: dict[str, Any]) -> None:
        entries = self._modules[name]
        there = {each: it for each, it in listed.get("members", {}).items() if "gone" not in it}
        if len(listed.get("members", ())) - len(there) > _MOST_REMOVALS:
            listed = {**listed, "members": there}
        if "same_as" in listed:
            self._modules[name] = {ITSELF: Entry("module", f"{listed['same_as']}:")}
            return
        if listed["is_open"]:
            entries[ITSELF] = replace(entries[ITSELF], is_open=True)
        elif not listed.get("is_partial"):
            entries[ITSELF] = replace(entries[ITSELF], is_open=False, takes=())
            for each, entry in entries.items():
                if each and "." not in each and each not in listed["members"]:
                    entries[each] = replace(entry, when="for types")
        for each, seen in listed["members"].items():
            is_submodule = seen.get("module") == f"{name}.{each}" and each not in entries
            if each.isidentifier() and not (is_submodule or _GIVEN_TO_ALL.fullmatch(each)):
                entries[each] = self._entry_for(name, each, seen)

    def _entry_for(self, module: str, name: str, seen: dict[str, Any]) -> Entry:
        if "gone" in seen:
            return Entry("gone", raises=definitions.message(f"AttributeError: {seen['gone']}"))
        read = self._read.modules.get(module, {}).get(name)
        if read and read.kind == "alias" and self._lacks(read.target):
            read = None  # A stub's promise.
        defined = self._definition(module, name, self._read.modules)
        is_written = read and defined and read.when != "for types" and not defined[2].is_compiled
        kind = defined[2].kind if defined and is_written else None
        if read and read.when != "for types" and _leads_out(read, module):
            entry = read
        elif "compiled" in seen:
            entry = self._compiled(module, name, seen)
        elif read and kind in (
            FUNCTIONS if "function" in seen else ("class" if "class" in seen else "",)
        ):
            entry = read
        elif "module" in seen:
            entry = Entry("alias", f"{seen['module']}:")
        elif "class" in seen:
            target = self._reference(seen["class"])
            entry = Entry("class") if target == f"{module}:{name}" else Entry("alias", target)
        elif "function" in seen:
            entry = self._function(module, name, *seen["function"])
        elif read and read.kind == "alias" and read.when != "for types" and kind != "module":
            entry = read
        else:
            entry = Entry("value", self._reference(seen.get("type", ""), is_type=True))
        if entry.kind == "alias" and entry.target in ("", UNNAMED):
            entry = Entry("value")
        warned = seen.get("warned") or _warning_about(name, seen.get("doc_warns", ""))
        if warned and not entry.deprecated:
            warning = (EVERY_CALL, definitions.message(warned))
            entry = replace(entry, deprecations=(*entry.deprecations, warning))
        # What was not plainly imported is no requirement of its module.
        is_required = read and read.when == "always" and entry.target == read.target
        return replace(entry, when="always" if entry.kind != "alias" or is_required else "lazily")

    def _lacks(self, reference: str) -> bool:
        module, _, name = reference.partition(":")
        members = self._listing["modules"].get(module, {}).get("members")
        return bool(members and name) and name not in members

    def _function(self, module: str, name: str, home: str, own_name: str) -> Entry:
        there = self._read.modules.get(home, {}).get(own_name)
        if there and there.kind in FUNCTIONS:
            is_here = (home, own_name) == (module, name)
            return there if is_here else Entry("alias", f"{home}:{own_name}")
        return self._compiled(module, name, {})

    def _compiled(self, module: str, name: str, seen: dict[str, Any]) -> Entry:
        stubs = {**self._read.modules, **self._read.stubs}
        stub = self._definition(module, name, stubs)
        if stub and stub[2].kind in FUNCTIONS and stub[2].is_compiled:
            returned = self._definition(stub[0], stub[2].target, stubs)
            returns = f"{returned[0]}:{returned[1]}" if returned and returned[1] else ""
            returns = "torch:Tensor" if stub[2].target in ("Tensor", "torch.Tensor") else returns
            return Entry(stub[2].kind, returns, signatures=stub[2].signatures, is_compiled=True)
        signature, returns = _documented(seen.get("compiled", ""), seen.get("doc", ""))
        if signature is not None and "." in name and not signature.startswith("self"):
            signature = f"self, {signature}".removesuffix(", ")
        signatures = () if signature is None else (signature,)
        return Entry(
            "function", returns, signatures=signatures, is_compiled=True, is_generated=True
        )

    def _merge_class(self, dotted: str, listed: dict[str, Any]) -> None:
        module, _, name = self._reference(dotted).partition(":")
        if not name or module not in self._modules:
            return
        module, name, own = self._definition(module, name, self._modules) or (module, name, None)
        if not own or own.kind != "class":
            return
        entries = self._modules[module]
        metaclass = listed["type"]
        entries[name] = replace(
            own,
            bases=tuple(self._reference(it) for it in listed["bases"]),
            target=self._reference(metaclass) if metaclass in self._listing["classes"] else "",
            is_open=False,
        )
        for each, seen in listed["members"].items():
            key, read = f"{name}.{each}", entries.get(f"{name}.{each}")
            is_written = read and read.kind != "instance attribute" and not read.is_compiled
            is_its_own = each.isidentifier() and not _GIVEN_TO_ALL.fullmatch(each)
            if is_its_own and ("compiled" in seen or not is_written):
                entries[key] = replace(self._entry_for(module, key, seen), when="always")
        if own.is_open:  # It was read from a stub, which may promise more than there is.
            for key in [it for it in entries if it.rpartition(".")[0] == name]:
                if key.rpartition(".")[2] not in listed["members"]:
                    del entries[key]

    def _mark_the_unloaded(self) -> None:
        loaded = set(self._listing.get("loaded_at_once", self._modules))
        for name, entries in self._modules.items():
            above = self._listing["modules"].get(name.rpartition(".")[0], {}).get("members", {})
            is_listed = self._listing["modules"].get(name, {}).get("is_importable", True)
            if name not in loaded and is_listed and "__getattr__" not in above:
                entries[ITSELF] = replace(entries[ITSELF], is_unloaded=True)

    def _reference(self, dotted: str, *, is_type: bool = False) -> str:
        """A class's dotted name as `module:name`. Plain values get no type."""
        if not re.fullmatch(r"[\w.]+", dotted) or (is_type and dotted.startswith("builtins.")):
            return "" if is_type else UNNAMED
        module = dotted.rpartition(".")[0]
        if dotted.partition(".")[0] in self._modules:
            while module not in self._modules:
                module = module.rpartition(".")[0]
        return f"{module}:{dotted[len(module) + 1 :]}"

    def _definition(self, module: str, name: str, among: Modules) -> tuple[str, str, Entry] | None:
        """Follow aliases to a definition in this package."""
        for _ in range(_LONGEST_CHAIN):
            entry = among.get(module, {}).get(name)
            if not entry or entry.kind != "alias":
                return (module, name, entry) if entry else None
            first, colon, second = entry.target.partition(":")
            module, name = (first, second) if colon else (module, first)
        return None


def _leads_out(entry: Entry, module: str) -> bool:
    """Whether it is imported from another package."""
    source = re.match(r"(\w+)[\w.]*:", entry.target) if entry.kind == "alias" else None
    return bool(source and source[1] != module.partition(".")[0])


def _documented(text_signature: str, doc: str) -> tuple[str | None, str]:
    """The parameters and the returned class on the first line of a compiled function's doc."""
    line = re.match(r"\s*[\w.]+(\(.*?\))\s*(?:-> *(.*))?\n", f"{doc}\n", re.DOTALL)
    returns = "torch:Tensor" if line and (line[2] or "").partition("\n")[0] == "Tensor" else ""
    for text in (line[1] if line else "", text_signature.replace("$", "")):
        try:
            [definition] = ast.parse(f"def f{text.replace(chr(92), '')}: pass").body
        except (SyntaxError, ValueError):
            continue
        assert isinstance(definition, ast.FunctionDef)
        return definitions.parameters(definition.args), returns
    return None, returns


def _warning_about(name: str, text: str) -> str:
    """A docstring's notice that the function itself, and not a parameter, is deprecated."""
    text = re.sub(r":\w+:|[`~]", "", re.split(r"\n\s*\n", text)[0])
    own = re.escape(name.rpartition(".")[2])
    found = re.search(rf"((?:[\w.]+\.)?\b{own}(\(\))?|This function) is deprecated.*", text, re.S)
    return found[0] if found else ""
