"""Methods and attributes are traced to the class of the value that they are used on."""

import pytest

from test_uses_scanning import scanned

PRELUDE = "import lib, torch, transformers, helpers\nfrom typing import Optional\n"
HELPERS = """
import lib
def make(): return lib.Model.from_pretrained("x").eval()
def both(): return 1, make()
def take(first, model): model.passed
class Base(lib.Model):
    def __init__(self): self.inner = lib.Model()
shared = lib.Model()
"""


def followed(folder, code):
    found = scanned(folder, PRELUDE + code, helpers=HELPERS)
    return {use.name for use in found.uses if use.followed}


@pytest.mark.parametrize(
    "code",
    [
        "lib.Model().gone()",
        "def f(m: lib.Model): m.gone",
        "def f(m: Optional[lib.Model]): m.gone",
        "def f(m: 'lib.Model'): m.gone",
        "def f(m: lib.Model | None): m.gone",
        "m: lib.Model = unknown()\nm.gone",
        "def f() -> lib.Model: ...\nf().gone",
        "helpers.make().gone",
        "helpers.shared.gone",
        "from helpers import both\n_, m = both()\nm.cuda().gone",
        "with lib.Model() as m: m.gone",
        "def f(a, m): m.gone\nf(1, helpers.make())",
        "class A:\n def __init__(self, m): self.m = m\n def f(self): self.m.gone\nA(m=lib.Model())",
        "class A(helpers.Base):\n    def f(self): self.gone()",
        "class A(helpers.Base):\n    def f(self): self.inner.gone()",
        "class A(helpers.Base):\n    def gone(self): super().gone()",
        "class A(helpers.Base): pass\nA.from_pretrained('x').to(d).gone",
        "class A:\n    m: lib.Model\n    @property\n    def p(self): return self.m\nA().p.gone",
        "def f(m): return f(m) if m else lib.Model()\nf(1).gone",
        "for m in [lib.Model(), other]: m.gone",
        "for at, (x, m) in enumerate(zip(xs, [lib.Model()])): m.gone",
        "[m.gone for m in [lib.Model() for _ in xs][1:]]",
        "ms = []\nms.append(lib.Model())\nms[-1].gone",
        "ms = {}\nms[name] = lib.Model()\nfor key, m in ms.items(): m.gone",
        "KINDS = {'a': (1, lib.Model)}\n_, kind = KINDS[name]\nkind.from_pretrained(x).gone",
        "dict(m=lib.Model()).get(name).gone",
        "*_, m = 1, 2, lib.Model()\nm.gone",
        "def f(ms: list[lib.Model]): ms[0].gone",
        "def f(): yield lib.Model()\nnext(f()).gone",
        "def f(kind=lib.Model): kind().gone",
        "(other or lib.Model()).gone",
        "def f(m):\n    if isinstance(m, lib.Model): m.gone",
        "import copy\ncopy.deepcopy(lib.Model()).gone",
        "torch.nn.DataParallel(lib.Model()).module.gone",
        "_, m = accelerator.prepare(x, lib.Model())\nm.gone",
        "class A: pass\na = A()\na.m = lib.Model()\nA().m.gone",
        "@dataclass\nclass A:\n    m: object\n    def f(self): self.m.gone\nA(lib.Model())",
        "class A(torch.nn.Module):\n    def forward(self, m): m.gone\nA()(lib.Model())",
        "class A:\n    def f(self, m): m.gone\ndef g(a): a.f(lib.Model())\ng(A())",
    ],
)
def test_the_class_is_found(tmp_path, code):
    assert "lib.Model.gone" in followed(tmp_path, code)


@pytest.mark.parametrize(
    "code",
    [
        "def f(m): m.gone",
        "m = lib.Model()\nm = other()\nm.gone",
        "[lib.Model(), other][1].gone",
        "{'a': lib.Model(), 'b': other}['b'].gone",
        "for key in {'a': lib.Model()}: key.gone",
        "for at, m in enumerate([lib.Model()]): at.gone",
        "def f(m):\n    if isinstance(m, dict): m.gone\nf(lib.Model())",
        "m = lib.Model()\nif hasattr(m, 'gone'): m.gone",
        "class A(lib.Model):\n    def gone(self): pass\nA().gone()",
        "class A(lib.Model):\n    def f(self): self.gone = 1\nA().gone",
        "class A(lib.Model):\n    def f(self): self.gone()\nclass B(A):\n    gone = print",
        "class A(unknown(), lib.Model):\n    def f(self): self.gone()",
    ],
)
def test_no_class_is_guessed(tmp_path, code):
    assert not any(name.endswith(".gone") for name in followed(tmp_path, code))


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("(2 * torch.zeros(3).view(1, 3)[0]).T.gone()", "torch.Tensor.gone"),
        ("torch.nn.Linear(1, 1).weight.data.gone()", "torch.Tensor.gone"),
        ("torch.nn.Linear(1, 1)(x).gone()", "torch.Tensor.gone"),
        ("transformers.AutoModel.from_pretrained(x).gone", "transformers.PreTrainedModel.gone"),
        ("lib.Model().child.gone", "lib.Model.child.gone"),
        ("torch.ones(1).numpy().astype(int).gone()", "numpy.ndarray.gone"),
        ("helpers.take(1, lib.Other())", "lib.Other.passed"),
    ],
)
def test_results_of_packages_are_followed(tmp_path, code, expected):
    assert expected in followed(tmp_path, code)


def test_a_subclass_with_no_constructor_passes_its_keywords_on(tmp_path):
    found = scanned(tmp_path, "import lib\nclass A(lib.Trainer): pass\nA(tokenizer=1)")
    assert ("lib.Trainer", ("tokenizer",), 3) in {
        (it.name, it.keywords, it.line) for it in found.uses
    }
