"""The ranges of torch and transformers that are inferred for a release that was never run."""

from tiny_wheels import wheel
from torchmatrix.evidence.inferred_ranges import infer_ranges
from torchmatrix.releases.builds import BuildIndex
from torchmatrix.releases.index_settings import Settings
from torchmatrix.releases.names import NameIndex, bundled_names
from torchmatrix.releases.package_index import Index

LIBRARY = """
from torch._six import string_classes

try:
    from torch import compile
except ImportError:
    pass
"""


def test_a_name_that_was_removed_ends_the_range():
    ranges = infer_ranges("peft", "0.17.1", bundled_names())
    assert ranges["transformers"].excludes("4.57.1") is None
    assert ranges["transformers"].excludes("5.0.0") == (
        "peft 0.17.1 imports transformers.HybridCache, which transformers 5.0.0 lacks."
    )
    assert ranges["torch"].excludes("1.12.1") == "peft 0.17.1 requires torch>=1.13.0."


def test_a_release_is_read_on_demand_and_a_guarded_import_rules_out_nothing(index, tmp_path):
    index.wheels[:] = [wheel("library", "1.0", requires=["torch>=1.9"], code=LIBRARY)]
    online = Index(Settings(default_index=f"{index.url}/simple"))
    names, builds = NameIndex(tmp_path, lambda: online), BuildIndex(tmp_path, online)

    ranges = infer_ranges("library", "1.0", names, builds.release)
    assert list(ranges) == ["torch"]
    assert str(ranges["torch"]) == (
        "Inferred, not run: the requirements and imports of library 1.0 allow torch 1.9 to 1.13."
    )
    assert str(infer_ranges("library", "1.0", names)["torch"]) == (
        "Inferred, not run: the imports of library 1.0 allow torch 1.7 to 1.13."
    )
    assert infer_ranges("library", "2.0", names, builds.release) == {}
    assert infer_ranges("library", "1.0", bundled_names()) == {}
