"""Keywords that a function once took, and that now only fall into its `**kwargs`."""

import ast
import re
from collections.abc import Iterator

from torchmatrix.check.uses import wording
from torchmatrix.evidence.knowledge import Knowledge
from torchmatrix.findings import Finding
from torchmatrix.project.code.model import Lookup, Use
from torchmatrix.releases.names import View
from torchmatrix.uses import matching_failures
from torchmatrix.uses.outcomes import Side, earlier_views

_AUTO_LOADER = re.compile(r"transformers\.(\w+\.)*AutoModel\w*\.from_pretrained")
_LOADER = Lookup(("transformers", "PreTrainedModel", "from_pretrained"), 1, 1)
_GRID = Lookup(("torchvision", "utils", "make_grid"), 2, 2)
_TIMM_MODEL = Lookup(("timm", "models", "vision_transformer", "VisionTransformer"), 3, 3)
_ENCODES = re.compile(r"transformers\..*Tokenizer\w*\.(__call__|encode\w*|batch_encode_plus)")
_GENERATION_SETTINGS = Lookup(("transformers", "GenerationConfig"), 1, 1)
_MAKES_A_CONFIGURATION = re.compile(r"transformers\.(\w+\.)*\w+Config\.__init__")
# What the `**kwargs` of a model's `forward` are declared to hold.
_FORWARD_OPTIONS = "transformers.utils.TransformersKwargs"


def findings(current: Side | None, candidate: Side, knowledge: Knowledge) -> Iterator[Finding]:
    """One to review for each. With no current release, the package's earlier ones are asked."""
    olds = current.outcomes if current else [None] * len(candidate.uses)
    for use, old, new in zip(candidate.uses, olds, candidate.outcomes, strict=True):
        if new.state != "works" or not ((use.call and use.call.keywords) or use.keywords):
            continue
        receiver = _receiver_of(use.lookup)
        if old and old.answer.has_signature and receiver == use.lookup:
            dropped = [it for it in new.answer.absorbed if it not in old.answer.absorbed]
            evidence = new.evidence
        else:
            strays = new.answer.absorbed if receiver == use.lookup else use.keywords
            dropped = [it for it in strays if _was_taken(it, receiver, current, candidate)]
            evidence = "inferred"
        view = candidate.index.view
        if _ENCODES.fullmatch(use.name):
            dropped += [
                it for it in new.answer.absorbed if _was_read(it, receiver, current, candidate)
            ]
        for keyword in dict.fromkeys(dropped):
            is_known = _has_a_record(keyword, use, candidate, knowledge)
            is_harmless = _is_harmless_for_forward(keyword, use, view)
            is_harmless |= _is_a_setting_of_generate(keyword, use, view)
            if not (is_known or is_harmless or _is_kept_by_a_configuration(keyword, use, view)):
                yield wording.absorbed(use, _owner(use, view), keyword, evidence, candidate)
        for keyword in _added_later(use):
            if _was_taken(keyword, receiver, current, candidate):
                yield wording.perhaps_passed(use, _owner(use, view), keyword, candidate)


def _added_later(use: Use) -> list[str]:
    """The keys that the function around a call may put in a dict which the call unpacks."""
    given = use.call.keywords if use.call else []
    dicts = {it.value.id for it in given if not it.arg and isinstance(it.value, ast.Name)}
    added: list[str] = []
    taken_out: list[str] = []
    for node in ast.walk(use.around[-1]) if dicts and use.around and use.call else ():
        match node:
            case ast.Subscript(ast.Name(name), ast.Constant(str(key)), ast.Store()):
                added += [key] if name in dicts else []
            case ast.Call(ast.Attribute(ast.Name(name), "update")) if name in dicts:
                added += _keys_in(node)
            case ast.Subscript(ast.Name(name), ast.Constant(str(key)), ast.Del()) | ast.Call(
                ast.Attribute(ast.Name(name), "pop"), [ast.Constant(str(key)), *_]
            ):
                taken_out += [key] if name in dicts else []
    return [it for it in dict.fromkeys(added) if it not in (*taken_out, *use.keywords)]


def _keys_in(node: ast.expr) -> list[str]:
    match node:
        case ast.Dict(keys):
            return [str(it.value) for it in keys if isinstance(it, ast.Constant)]
        case ast.Call(ast.Name("dict") | ast.Attribute(_, "update"), arguments, keywords):
            named = [it.arg for it in keywords if it.arg]
            return named + [key for it in arguments for key in _keys_in(it)]
    return []


def _has_a_record(keyword: str, use: Use, side: Side, knowledge: Knowledge) -> bool:
    """Whether a known failure says just what becomes of this keyword."""
    about = (it for it in knowledge.failures.values() if [*it.when] == [f"keyword: {keyword}"])
    return any(matching_failures.names(it, side.index.spellings_of(use.lookup)) for it in about)


def _owner(use: Use, view: View) -> str:
    """One name for all the classes that load in the same way, as they have one cause."""
    is_inherited = view.find(*use.lookup[:2]).defined_as.endswith(".".join(_LOADER.route[1:]))
    return _LOADER.name if is_inherited or _AUTO_LOADER.fullmatch(use.name) else use.name


def _is_harmless_for_forward(keyword: str, use: Use, view: View) -> bool:
    """It is still an option, or a mask of heads, which models hand on and few callers give."""
    if use.lookup.route[0] != "transformers" or use.lookup.route[-1] != "forward":
        return False
    is_unused = keyword == "return_dict" or keyword.endswith("head_mask")
    return is_unused or keyword in view.members(view.find(_FORWARD_OPTIONS))


def _is_a_setting_of_generate(keyword: str, use: Use, view: View) -> bool:
    """`generate` hands its `**kwargs` to a GenerationConfig."""
    if use.lookup.route[0] != "transformers" or use.lookup.route[-1] != "generate":
        return False
    return bool(_takes(view, _GENERATION_SETTINGS, keyword))


def _is_kept_by_a_configuration(keyword: str, use: Use, view: View) -> bool:
    """It makes an attribute of any keyword, except the settings of `generate` and of rope."""
    if not _MAKES_A_CONFIGURATION.fullmatch(use.name) or keyword.startswith("rope_"):
        return False
    is_shared = keyword.endswith("_token_id") or keyword.startswith(("use_cache", "output_"))
    return is_shared or not _takes(view, _GENERATION_SETTINGS, keyword)


def _receiver_of(called: Lookup) -> Lookup:
    """The function that gets the keywords, where the one that is called only hands them on."""
    if called.name == "torchvision.utils.save_image":
        return _GRID
    if called.route[0] == "timm" and called.route[-1] == "create_model":
        return _TIMM_MODEL
    return _LOADER if _AUTO_LOADER.fullmatch(called.name) else called


def _was_taken(keyword: str, function: Lookup, current: Side | None, candidate: Side) -> bool:
    if _takes(candidate.index.view, function, keyword) is not False:
        return False
    earlier = earlier_views(function.route[0], current, candidate)
    was_taken = any(_takes(view, function, keyword) for view in earlier)
    return was_taken and not _is_read_further_in(keyword, function, candidate.index.view)


def _was_read(keyword: str, function: Lookup, current: Side | None, candidate: Side) -> bool:
    """Whether only earlier releases pick the keyword out further in."""
    earlier = earlier_views(function.route[0], current, candidate)
    was_read = any(_is_read_further_in(keyword, function, view) for view in earlier)
    return was_read and not _is_read_further_in(keyword, function, candidate.index.view)


def _is_read_further_in(keyword: str, function: Lookup, view: View) -> bool:
    """Whether another method of its class picks the keyword out of its own `**kwargs`."""
    owner = view.find(function.route[:-1], function.modules)
    members = view.members(owner) if owner.entry.kind == "class" else []
    routes = ((*function.route[:-1], it) for it in members)
    return any(keyword in view.find(it, function.modules).entry.takes for it in routes)


def _takes(view: View, function: Lookup, keyword: str) -> bool | None:
    """None when the index does not show it, as for a compiled function."""
    found = view.find(function.route, function.modules)
    if found.state != "found" or found.entry.is_compiled:
        return None
    told = view.examine(found, 0, [keyword], is_complete=False)
    if not told.get("has_signature"):
        return None
    return keyword not in (*told["absorbed"], *told.get("refused", ()))
