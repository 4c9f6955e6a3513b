"""What calls of other packages return, where that is the same in every release."""

import re
from functools import lru_cache

from torchmatrix.project.code.distributions import STANDARD
from torchmatrix.project.code.model import INSTANCE, Lookup

# Class methods that make an instance, and methods of a model that return the model.
CONSTRUCTORS = frozenset({"from_pretrained", "from_config", "_from_config", "from_json_file"})
RETURN_SELF = frozenset(
    {"to", "cuda", "cpu", "eval", "train", "half", "float", "double", "bfloat16", "requires_grad_"}
)

TENSOR = Lookup(("torch", "Tensor", INSTANCE), 1, 1)
TRAINING_ARGUMENTS = Lookup(("transformers", "TrainingArguments", INSTANCE), 1, 1)
GETS_TRAINING_ARGUMENTS = re.compile(r"on_\w+|_inner_training_loop")
ARRAY = Lookup(("numpy", "ndarray", INSTANCE), 1, 1)
_BATCHES = Lookup(("torch", "utils", "data", "dataloader", "_BaseDataLoaderIter", INSTANCE), 4, 4)
_MODEL = Lookup(("transformers", "PreTrainedModel", INSTANCE), 1, 1)
_GENERATES = Lookup(("transformers", "generation", "GenerationMixin", INSTANCE), 2, 2)
_OUTPUT = Lookup(("transformers", "utils", "ModelOutput", INSTANCE), 2, 2)
CACHE = Lookup(("transformers", "DynamicCache", INSTANCE), 1, 1)
ITEM = "__getitem__"
_TOKENIZER = Lookup(("transformers", "PreTrainedTokenizerFast", INSTANCE), 1, 1)
# A model's configuration has an attribute if that of any common kind of model has it.
_CONFIGS = tuple(
    Lookup(("transformers", f"{it}Config", INSTANCE), 1, 1)
    for it in ("Pretrained", "Bert", "Bart", "GPT2", "T5")
)
_A_MODEL = re.compile(r"transformers\.(\w+\.)*\w*(Model|[a-z\d]For[A-Z]\w+)")
_A_TOKENIZER = re.compile(r"transformers\.(\w+\.)*\w*Tokenizer(Fast|Base)?")
_A_LAYER_OF_A_MODEL = re.compile(r"transformers\.(\w+\.)*modeling_(?!outputs|utils)\w+\.[A-Z]\w+")

_MAKES_AN_ARRAY = re.compile(
    r"numpy\.((as(contiguous)?)?array|(zeros|ones|empty|full)(_like)?|arange|linspace|eye"
    r"|concatenate|[hv]?stack|from(buffer|file|string))"
)
_MAKES_A_TENSOR = re.compile(
    r"torch\.(\w*Tensor|(as_)?tensor|from_numpy|(zeros|ones|empty|full|rand|randn|randint)(_like)?"
    r"|arange|linspace|eye|randperm|cat|stack|[bm]?mm|matmul|einsum|where|clamp|abs|exp|log|sqrt"
    r"|sum|mean|sigmoid|softmax|tanh|diag|flatten|transpose|(un)?squeeze|inverse|cov|gather"
    r"|nn\.Parameter|nn\.parameter\.Parameter|autograd\.Variable|nn\.functional\.[a-z]\w+)"
)
_GIVES_NO_TENSOR = re.compile(
    r"item|tolist|numpy|size|dim|numel|stride|type|\w*storage|is_\w+|register_\w+|backward"
    r"|(tensor_)?split|chunk|unbind|sort|topk|max|min|median|mode|unique|svd|qr|(sym)?eig"
)
_LAYER = re.compile(r"Linear|Conv\w+|\w+Norm(\dd)?|Embedding|Dropout\w*|\w*[eE]LU|\w+Pool\dd")
_TENSOR_ATTRIBUTES = frozenset({"data", "grad", "T"})
# Tasks of `pipeline` that not every release has. Each comes and goes with its class.
PIPELINES = {
    "conversational": "ConversationalPipeline",
    "image-to-image": "ImageToImagePipeline",
    "image-to-text": "ImageToTextPipeline",
    "question-answering": "QuestionAnsweringPipeline",
    "summarization": "SummarizationPipeline",
    "text2text-generation": "Text2TextGenerationPipeline",
    "translation": "TranslationPipeline",
    "visual-question-answering": "VisualQuestionAnsweringPipeline",
    "vqa": "VisualQuestionAnsweringPipeline",
}


def pipeline_of(task: str) -> tuple[Lookup, ...]:
    """The class that `pipeline` needs for a task such as `translation_en_to_fr`, or none."""
    name = PIPELINES.get(task.partition("_")[0])
    return (Lookup(("transformers", name), 1, 1),) if name else ()


@lru_cache(maxsize=4096)
def result_of(called: Lookup) -> tuple[Lookup, ...]:
    """The classes of which a call's result is an instance: a class and its mixins, or none."""
    route = called.route
    if route[-1] == INSTANCE:
        if route[0] == "transformers" and _A_MODEL.fullmatch(called.name):
            return (_OUTPUT,)
        is_layer = route[:2] == ("torch", "nn") and _LAYER.fullmatch(route[-2])
        return (TENSOR,) if is_layer else ()
    if route == (*TENSOR.route, "numpy") or _MAKES_AN_ARRAY.fullmatch(called.name):
        return (ARRAY,)
    if route[:-1] == ARRAY.route:
        return (
            (ARRAY,) if route[-1] in ("astype", "reshape", "copy", "flatten", "transpose") else ()
        )
    if route[:-1] == TENSOR.route:
        return () if _GIVES_NO_TENSOR.fullmatch(route[-1]) else (TENSOR,)
    if INSTANCE in route:
        is_same = route[-1] in RETURN_SELF and route[-2] == INSTANCE
        return (Lookup(route[:-1], called.modules, called.imported),) if is_same else ()
    if _MAKES_A_TENSOR.fullmatch(called.name):
        return (TENSOR,)
    route = route[:-1] if route[-1] in CONSTRUCTORS else route
    if route[0] == "transformers" and route[-1].startswith("Auto"):
        return _chosen_by(route[-1])
    is_class = len(route) > 1 and route[-1].lstrip("_")[:1].isupper()
    if route != called.route and (route[-1].startswith("Auto") or not is_class):
        return ()
    if len(route) < 2 or (route[0] in STANDARD and not is_class):
        return ()
    # For a function, the lookup goes by its return annotation.
    return (Lookup((*route, INSTANCE), called.modules, called.imported),)


def _chosen_by(auto_class: str) -> tuple[Lookup, ...]:
    """What every class has in common that one of transformers' Auto classes can pick."""
    if auto_class == "AutoTokenizer":
        return (_TOKENIZER,)
    if auto_class == "AutoConfig":
        return _CONFIGS
    return (_MODEL, _GENERATES) if auto_class.startswith("AutoModel") else ()


def attribute_of(owner: Lookup, name: str) -> tuple[Lookup, ...]:
    """As `result_of`, for an attribute whose class the index of releases does not show."""
    route = owner.route
    if route[0] == "transformers" and owner.name.endswith("Trainer"):
        return {"args": (TRAINING_ARGUMENTS,), "tokenizer": (_TOKENIZER,)}.get(name, ())
    if name == "config" and route[-1] == INSTANCE and _A_MODEL.fullmatch(owner.name):
        return _CONFIGS
    if owner == _OUTPUT and name == "past_key_values":
        return (CACHE,)
    is_weight = name in ("weight", "bias") and route[:2] == ("torch", "nn")
    return (TENSOR,) if is_weight or (owner == TENSOR and name in _TENSOR_ATTRIBUTES) else ()


def iterator_of(instance: Lookup) -> tuple[Lookup, ...]:
    """As `result_of`, for `iter`."""
    is_a_loader = instance.route[0] == "torch" and instance.route[-2:] == ("DataLoader", INSTANCE)
    return (_BATCHES,) if is_a_loader else ()


@lru_cache(maxsize=4096)
def method_called_on(instance: Lookup) -> str:
    """The method that gets the arguments when a model or a tokenizer of transformers is called."""
    if instance.route[-1] != INSTANCE or instance.name.endswith(("PreTrainedModel", "Output")):
        return ""
    if _A_TOKENIZER.fullmatch(instance.name):
        return "__call__"
    is_a_layer = _A_MODEL.fullmatch(instance.name) or _A_LAYER_OF_A_MODEL.fullmatch(instance.name)
    return "forward" if is_a_layer else ""
