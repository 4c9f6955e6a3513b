"""What the packages that a project imports use in their turn."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from torchmatrix.project.code import sources
from torchmatrix.project.code.model import Use
from torchmatrix.project.code.statements import FileReader

# Far more often of a path or a table than of a tensor.
_COMMON_METHODS = ("names", "rename")
# Every import of torch loads it, and its decoders for torchvision run only if asked for.
_IDLE = "torch.utils.data.datapipes."


class LoadedModule(NamedTuple):
    """A module of another package that the project's imports load."""

    file: Path
    # The project's use that first led to it.
    by: Use
    # Loaded on the current side only, while some import fails on the candidate.
    is_old: bool = False


class LoadedModules:
    """The modules that the project's imports load. Each is parsed only if it could matter."""

    def __init__(self, modules: Mapping[str, LoadedModule], unseen: Sequence[str] = ()) -> None:
        self.modules = modules
        # What the project imports and no side could load, so that nothing is known of it.
        self.unseen = unseen
        self._texts: dict[str, dict[str, str]] = {}
        self._readers: dict[str, FileReader | None] = {}

    def like(self, name: str) -> Iterator[tuple[str, FileReader | None]]:
        """Each module of another package that may use `name`, and what it holds if it is read."""
        package = name.partition(".")[0]
        if package not in self._texts:
            others = (it for it in self.modules if it.partition(".")[0] != package)
            texts = ((it, self._text_of(it)) for it in others if not it.startswith(_IDLE))
            self._texts[package] = {module: text for module, text in texts if package in text}
        for module, text in self._texts[package].items():
            if _may_use(text, name):
                if module not in self._readers:
                    self._readers[module] = sources.read_file(self.modules[module].file, module, [])
                yield module, self._readers[module]

    def _text_of(self, module: str) -> str:
        """Only names are searched for, so the encoding does not matter, and latin-1 never fails."""
        try:
            return self.modules[module].file.read_text("latin-1")
        except OSError:
            return ""


def _may_use(text: str, name: str) -> bool:
    """A search of the text, which spares parsing most of several thousand files."""
    *owners, last = name.split(".")
    if owners[:1] == ["transformers"]:  # Any class of the family may lead to it.
        return re.search(r"(import|from) .*\btransformers\b", text) is not None
    if last not in text:
        return False
    if owners == ["torch", "Tensor"] and last not in _COMMON_METHODS:
        return f".{last}(" in text
    if not owners:
        return re.search(rf"(import|from) .*\b{last}\b", text) is not None
    if owners[-1][0].isupper():
        return re.search(rf"{owners[-1]}[(.)]", text) is not None and f".{last}" in text
    spellings = rf"\.{last}\b|\s+as\s|(\.\w+)*\s+import\s+(\([^)]*|.*)(\b{last}\b|\*)"
    return last[0].isupper() or re.search(f"{owners[-1]}({spellings})", text) is not None
