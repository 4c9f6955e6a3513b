"""transformers picks a class at run time, and a record names one of each family."""

import re

_MODEL = (
    r"\w*(Model(With\w+)?|For[A-Z]\w*|Generation|Backbone)|pipelines?|modeling_\w+"
    r"|(Seq2Seq)?Trainer"
)
# What a record names, and what code may use to get there.
_FAMILIES = {
    r"\w*Model\w*|modeling_utils|\w*Config|\w*Cache": _MODEL,
    r"\w*Config": r"\w*Config",
    r"\w*Tokenizer\w*|convert_slow_tokenizer|sentencepiece_model_pb2": (
        r"\w*(Tokenizer|Processor)\w*|pipelines?"
    ),
}
_GENERAL = r"Auto|Pre[Tt]rained|modeling_utils|pipeline|convert_|sentencepiece|Cache$"
_ARCHITECTURE = r"[A-Z]+(?=[A-Z][a-z])|[A-Z][a-z]+|"


def may_lead_to(used: str, name: str) -> bool:
    """Whether using one class may lead to the named one, as BertForMaskedLM does to BertModel."""
    if not (name.startswith("transformers.") and used.startswith("transformers.")):
        return False
    *owners, named = name.split(".")
    steps = used.split(".")[1:]
    if owners[-1][0].isupper():
        if named not in steps and not (named == "from_pretrained" and "pipeline" in steps):
            return False
        named = owners[-1]
    return any(
        re.search(_GENERAL, named)
        or re.search(_GENERAL, step)
        or re.findall(_ARCHITECTURE, step)[0] == re.findall(_ARCHITECTURE, named)[0]
        for family, members in _FAMILIES.items()
        if re.fullmatch(family, named)
        for step in steps
        if re.fullmatch(members, step)
    )
