"""Findings, in words."""

import re
from collections.abc import Iterator
from dataclasses import replace

from torchmatrix.check.model import at_use
from torchmatrix.evidence.knowledge import Knowledge
from torchmatrix.findings import Finding
from torchmatrix.project.code.distributions import STANDARD
from torchmatrix.project.code.library_types import CACHE, ITEM, PIPELINES
from torchmatrix.project.code.model import INSTANCE, Use, dotted
from torchmatrix.uses import matching_failures
from torchmatrix.uses.lookups import Answer
from torchmatrix.uses.outcomes import OF_A_CONFIGURATION, Outcome, Side

_ADVICE = re.compile(r"(?i)\b(use|instead|in favou?r of|replaced? (by|with)|moved to|import via)\b")


def failed_name(use: Use, answer: Answer) -> str:
    """The use's name, up to the step that failed."""
    return dotted(use.lookup.route[: answer.at + 1])


def failure(use: Use, outcome: Outcome, side: Side, knowledge: Knowledge) -> Finding:
    """The finding for a use that fails, under the id of its known failure if it has one."""
    answer = outcome.answer
    name, error = failed_name(use, answer), answer.error
    first_line = _brief(error)
    if answer.state == "refused":
        kind = "keyword-gone" if answer.refused else "arguments-changed"
        listed = ", ".join(f"{keyword}=" for keyword in answer.refused)
        message = f"{name} takes no {listed}" if listed else f"{name}: {error.split('(): ')[-1]}"
    elif answer.state == "absent" and name in STANDARD:
        kind, message = "name-gone", f"{name} is not in this Python's standard library"
    elif answer.state == "broken" and answer.at >= use.lookup.imported:
        kind, message = "import-fails", f"reading {name} fails: {first_line}"
    elif answer.unloaded:
        kind, message = "not-loaded", f"{name} is not loaded by any of the project's imports"
    else:
        kind, message = {
            "absent": ("not-installed", f"{name} is not installed"),
            "gone": ("name-gone", f"{name} does not exist"),
            "broken": ("import-fails", f"{name} does not import: {first_line}"),
            "stub": ("name-gone", f"{name} exists, but only raises: {first_line}"),
        }[answer.state]
    if answer.state == "gone" and name.removeprefix("transformers.") in PIPELINES.values():
        message += ", so pipeline() no longer takes its task"
    is_indexed = answer.state == "gone" and name == CACHE.then(ITEM).name
    if is_indexed:
        message = "past_key_values is a Cache, which can no longer be indexed like a tuple"
    missing = answer.lacks or (name if answer.state == "gone" else "")
    errors = [error, *(matching_failures.errors_of_missing(missing) if missing else ())]
    spellings = side.index.spellings_of(use.lookup)
    through = [use.lookup.route[0], *answer.through] if answer.state == "broken" else []
    known = outcome.failure or matching_failures.with_error(spellings, errors, through, knowledge)
    said = _advice_in(error) if answer.state != "broken" and not outcome.failure else ""
    if INSTANCE in use.lookup.route[: answer.at]:
        owner = dotted(use.lookup.route[: use.lookup.route.index(INSTANCE)])
        is_result = owner.rpartition(".")[2].islower()
        message = message.replace(owner, f"{owner}()", 1) if is_result else message
    # A record's workaround is for the packages that it names.
    named = {it.partition(".")[0] for it in (*known.blocks, *known.triggers)} if known else set()
    is_another_package = answer.lacks and through[0] not in named
    subject = ":".join([name, *answer.refused])
    finding = at_use(
        use.location,
        known.id if known else f"{kind}[{subject}]",
        message,
        (matching_failures.remedy(known, knowledge) if known and not is_another_package else "")
        or ("Read cache.layers[i].keys and .values." if is_indexed else "")
        or _from_the_index(use, answer, side)
        or said
        or _replacement(answer),
        outcome.evidence,
    )
    if (
        answer.state == "gone"
        and INSTANCE in use.lookup.route
        and OF_A_CONFIGURATION.fullmatch(name)
    ):
        message += ", unless your configuration adds it"
        return replace(finding, message=message, certain=False)
    # Without a run, nothing shows whether some other package loads it on the project's behalf.
    return replace(finding, certain=not (answer.unloaded and outcome.evidence == "inferred"))


def absorbed(use: Use, name: str, keyword: str, evidence: str, side: Side) -> Finding:
    """The item to review for a keyword that the function `name` may now ignore, or refuse later."""
    message = f"{name} no longer names {keyword}=, which now goes into **kwargs"
    fix = side.index.new_name_of(keyword, name)
    finding = at_use(use.location, f"keyword-gone[{name}:{keyword}]", message, fix, evidence)
    return replace(finding, certain=False)


def perhaps_passed(use: Use, name: str, keyword: str, side: Side) -> Finding:
    """The same for a keyword that the call passes only on some paths, through a dict."""
    message = f"{name} no longer names {keyword}=, which this call may pass in a dict"
    return replace(absorbed(use, name, keyword, "inferred", side), message=message)


def deprecations(use: Use, old: Answer, new: Answer) -> Iterator[Finding]:
    """The use's new deprecation warnings, each at the import if that is what warns."""
    warned = {at for at, _ in old.deprecations}
    for at, text in new.deprecations:
        is_the_imports = at < use.lookup.imported
        if at not in warned and (use.kind == "import" or not is_the_imports):
            name = dotted(use.lookup.route[: at + 1])
            message = f"{name}: {_brief(text)}"
            finding = at_use(use.location, f"deprecated[{name}]", message, _advice_in(text))
            yield replace(finding, kind="deprecation")


def _from_the_index(use: Use, answer: Answer, side: Side) -> str:
    if answer.lacks:
        return side.index.versions_with(answer.lacks, use.lookup.route[0])
    if answer.refused:
        return " ".join(side.index.new_name_of(it, use.name) for it in answer.refused).strip()
    if answer.state not in ("gone", "stub") or answer.unloaded:
        return ""
    imported = dotted(use.lookup.route[: max(answer.at + 1, use.lookup.imported)])
    return side.index.successor_of(imported)


def _replacement(answer: Answer) -> str:
    if answer.unloaded:
        return f"Add `import {answer.unloaded}`."
    return f"There is {' and '.join(answer.elsewhere)}." if answer.elsewhere else ""


def _advice_in(text: str) -> str:
    sentences = re.split(r"(?<=[.!])\s+(?=[A-Z`])|\n", text)
    return next((it.strip()[:300] for it in sentences if _ADVICE.search(it)), "")


def _brief(text: str) -> str:
    return " ".join(text.split())[:300]
