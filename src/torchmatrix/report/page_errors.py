"""What `explain` says of each kind of message, worked out in advance. page/diagnoses.js reads it.

The page cannot run the diagnoses. So messages are made up from their patterns and explained here,
and an answer is kept if it does not depend on the parts that were made up, or only repeats them.
"""

import json
import re
from collections.abc import Iterator, Sequence
from functools import cache
from importlib import import_module
from itertools import chain, groupby, islice, product
from typing import Any

from torchmatrix.explain import name_advice
from torchmatrix.explain.cleaning import Line
from torchmatrix.explain.diagnoses import (
    SYMPTOMS,
    compiling,
    extensions,
    gpus,
    installers,
    libraries,
    missing_names,
    pythons,
    stated_needs,
)
from torchmatrix.explain.passages import Passage
from torchmatrix.explain.scene import Scene
from torchmatrix.explain.symptoms import Sighting, Symptom
from torchmatrix.releases.builds.gpus import generations

try:
    _parser = import_module("re._parser")
except ImportError:  # Python 3.10
    _parser = import_module("sre_parse")

_MOST_MESSAGES = 40
# What stands for any word and for any digit, in the two messages that are compared.
_FILLERS = (("qzx", "3"), ("jwv", "9"))
_DRIVERS = (10010, 10020, *range(11000, 11090, 10), *range(12000, 12100, 10))
# The page looks these names up for itself.
_ABOUT_A_NAME = (
    missing_names.missing_from_a_module,
    missing_names.unknown_architecture,
    missing_names.missing_from_an_object,
    missing_names.keyword_refused,
)
# Their answers take more of the log than a pattern does, so the page gives the kind of trouble.
_IN_GENERAL = {
    libraries.not_loaded_on_demand: (
        "A CUDA library cannot be loaded",
        "Install the build of the failing package for the CUDA and cuDNN that torch brings.",
    ),
    libraries.missing_cuda_library: (
        "A package was built for another CUDA than is installed",
        "Install its build for torch.version.cuda, or a torch built for its CUDA.",
    ),
    extensions.partner_for_another_cuda: (
        "torch and its partner were built for different CUDAs",
        "Install torch, torchvision and torchaudio again, from PyTorch's index for CUDA {cuda}.",
    ),
    extensions.undefined_symbol: (
        "A compiled module was built for another release of torch or of another library",
        "Install the build of that package that is made for this torch, or rebuild it.",
    ),
    extensions.operators_missing: (
        "A package's compiled operators did not load: it was built for another torch",
        "Install the release of that package that is made for this torch and its CUDA.",
    ),
    compiling.nvcc_against_gpu: (
        "nvcc does not know the GPU's architecture",
        "Use a CUDA toolkit of the GPU's time, or set TORCH_CUDA_ARCH_LIST to what nvcc knows.",
    ),
    compiling.nvcc_against_torch: (
        "nvcc is of another CUDA than torch",
        "Point CUDA_HOME at the CUDA {cuda} toolkit, or install a torch for CUDA {nvcc}.",
    ),
    installers.left_a_conflict: (
        "pip left packages installed that do not go together",
        "Install the packages that it names in one command, so that pip resolves them together.",
    ),
    installers.cannot_resolve: (
        "Two requirements have no release in common",
        "Loosen one of the pins that the message names.",
    ),
    installers.no_release_fits: (
        "The index has no such release for this Python and platform",
        "Use a Python that it has wheels for. A build such as +cu118 needs PyTorch's index.",
    ),
    installers.conda_build_missing: (
        "conda's channels lack that build",
        "Take the build strings out of the environment file, or install the package with pip.",
    ),
    pythons.python_refused: (
        "A package needs another Python",
        "Use a Python in the range that the message names, or an earlier release of the package.",
    ),
    stated_needs.stated_range: (
        "The message names a version that it needs",
        "Install that version, or an earlier release of the package that asks for it.",
    ),
}
_BY_ITS_WORDING = "This page goes by the wording alone."
# What the page works out of these for itself: the release that suits the log's torch, or the line
# for the range that the message states.
_FITTED = {
    extensions.operators_missing: "partner",
    extensions.undefined_symbol: "partner",
    installers.left_a_conflict: "conflict",
    stated_needs.stated_range: "need",
}


@cache
def errors_data() -> dict[str, Any]:
    """The patterns of missing names, and the other patterns with their answers, the best first."""
    answers = [
        [re.escape(message), answer, False]
        for message in _messages_with_numbers()
        for each in SYMPTOMS
        if (answer := _answer(each, message))
    ]
    on_a_mac = _answer(gpus.cpu_build, "Torch not compiled with CUDA enabled", is_macos=True)
    answers += [
        [it.pattern, on_a_mac | {"where": "is_macos"}, False] for it in gpus.cpu_build.patterns
    ]
    for each in (each for each in SYMPTOMS if each not in _ABOUT_A_NAME):
        own = list(_answers_of(each))
        if general := _IN_GENERAL.get(each):
            answer = {"title": general[0], "fix": general[1], "otherCauses": [_BY_ITS_WORDING]}
            own += [(it.pattern, answer) for it in each.patterns]
        more = {"fitted": _FITTED[each]} if each in _FITTED else {}
        answers += [[pattern, answer | more, each.is_last_resort] for pattern, answer in own]
    names = [pattern.pattern for each in _ABOUT_A_NAME for pattern in each.patterns]
    usual = {
        "bases": list(missing_names._USUAL_BASES.items()),
        "importers": list(name_advice._USUAL_IMPORTERS.items()),
    }
    return {"names": names, "answers": answers, "usual": usual}


def _messages_with_numbers() -> Iterator[str]:
    for gpu in (each.capability for each in generations()):
        yield f"with CUDA capability sm_{gpu.replace('.', '')} is not compatible"
        yield f"which is of cuda capability {gpu}"
    yield from (f"NVIDIA driver on your system is too old (found version {it})" for it in _DRIVERS)


def _answers_of(symptom: Symptom) -> Iterator[tuple[str, dict[str, Any]]]:
    """An answer has `when`, the named parts that it is for, and `{name}` where it repeats one."""
    for pattern in symptom.patterns:
        parsed, kept = _parser.parse(pattern.pattern), []
        pairs = zip(*(_examples(parsed, filler) for filler in _FILLERS), strict=True)
        for pair in islice(pairs, _MOST_MESSAGES):
            one, other = (pattern.search(message) for message in pair)
            if not (one and other):
                continue
            free = [name for name in pattern.groupindex if one[name] != other[name]]
            first, second = (_template(symptom, found, free) for found in (one, other))
            when = {name: one[name] for name in pattern.groupindex if name not in free}
            if first and first == second and (answer := first | {"when": when}) not in kept:
                kept.append(answer)
        for _, alike in groupby(sorted(kept, key=_wording), _wording):
            # Of several that the named parts do not tell apart, each is for some wordings only.
            least_sure, *others = sorted(alike, key=lambda it: not it["otherCauses"])
            if all(it["fix"] == least_sure["fix"] for it in others):
                yield pattern.pattern, least_sure


def _wording(answer: dict[str, Any]) -> str:
    return str(answer["when"])


def _template(symptom: Symptom, found: re.Match[str], free: Sequence[str]) -> dict[str, Any]:
    text = json.dumps(_answer(symptom, found.string))
    values = [found[name] for name in free if found[name]]
    if any(values.count(it) > 1 and it in text for it in values):
        return {}  # There is no telling which of them it repeats.
    for name in sorted(free, key=lambda name: -len(found[name] or "")):
        text = text.replace(found[name], f"{{{name}}}") if found[name] else text
    return dict(json.loads(text))


def _answer(symptom: Symptom, message: str, *, is_macos: bool = False) -> dict[str, Any]:
    line, scene = Line(1, message), Scene(is_macos=is_macos)
    scene.note(line)
    found = next(filter(None, (each.search(message) for each in symptom.patterns)), None)
    seen = found and Sighting(symptom, found, line, Passage(said=[line], error_at=0), True)
    if not (told := seen and symptom.diagnose(seen, scene)):
        return {}
    return {
        "title": told.title,
        "cause": told.cause,
        "fix": told.fix,
        "alternatives": list(filter(None, told.alternatives)),
        "otherCauses": [] if told.certain else [*told.other_causes] or [_BY_ITS_WORDING],
    }


def _examples(parsed: Any, filler: tuple[str, str]) -> Iterator[str]:
    """Texts that a parsed pattern matches, with every choice among its alternatives."""
    parts = ([*islice(_choices(str(kind), it, filler), _MOST_MESSAGES)] for kind, it in parsed)
    return map("".join, product(*parts))


def _choices(kind: str, value: Any, filler: tuple[str, str]) -> Iterator[str]:
    word, digit = filler
    if kind == "LITERAL":
        yield chr(value)
    elif kind == "SUBPATTERN":
        yield from _examples(value[-1], filler)
    elif kind == "BRANCH":
        yield from chain.from_iterable(_examples(each, filler) for each in value[1])
    elif kind.endswith("_REPEAT"):
        least, most, repeated = value
        once = next(_examples(repeated, filler))
        yield word if most > 1 and once == word[0] else once * least
    elif kind == "IN" and all(str(each) == "LITERAL" for each, _ in value):
        yield chr(value[0][1])
    elif kind in ("IN", "ANY", "NOT_LITERAL"):
        said = str(value)
        is_a_digit = "DIGIT" in said and "RANGE" not in said
        is_a_space = re.search("CATEGORY_(SPACE|NOT_WORD)", said) and "NEGATE" not in said
        yield digit if is_a_digit else " " if is_a_space else word[0]
    else:  # An anchor or a lookaround.
        yield ""
