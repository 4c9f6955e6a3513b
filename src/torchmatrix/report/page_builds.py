"""The index of builds as the page is given it. page/builds.js reads it."""

from typing import Any

import msgspec

from torchmatrix.releases import builds
from torchmatrix.releases.builds.gpus import generations
from torchmatrix.releases.builds.model import EXTENSIONS, PACKAGES
from torchmatrix.releases.builds.reported import cuda_numbers_compared, kernels_of

_FACTS = ("requires_python", "wheels", "requires", "only_on", "optional", "cuda", "cudas")


def gpus_data() -> Any:
    """The generations of GPUs, with the patterns of their names."""
    return msgspec.to_builtins(generations())


def builds_data(*, to_choose: bool) -> dict[str, Any]:
    """Each release with the position of its needs, which many share, and each build of torch.

    With `to_choose`, also what it takes to choose a stack, which is slower to work out.
    """
    needs: dict[bytes, int] = {}

    def position(release: builds.Release) -> int:
        facts = {name: getattr(release, name) for name in (*_FACTS, "prebuilt_for")}
        facts["cuda_numbers"] = cuda_numbers_compared(release)
        facts["is_undeclared"] = release.evidence != "measured"
        if to_choose:
            facts["is_inferred"] = release.evidence == "inferred"
            facts["pythons"] = " ".join(builds.pythons_for({release.name: release.version}))
            facts["kernels"] = (kernels := kernels_of(release)) and {
                "architectures": kernels.architectures,
                "cuda": kernels.cuda,
            }
        said = msgspec.json.encode({name: fact for name, fact in facts.items() if fact})
        return needs.setdefault(said, len(needs))

    releases = {
        name: [(each.version, position(each), each.date) for each in builds.releases_of(name)]
        for name in PACKAGES
    }
    torch_builds = [
        msgspec.to_builtins(msgspec.structs.replace(build, source="", base=None))
        for torch in builds.releases_of("torch")
        for build in builds.torch_builds(torch.version)
    ]
    return {
        "indexedReleases": releases,
        "needs": list(map(msgspec.json.decode, needs)),
        "torchBuilds": torch_builds,
        "extensions": EXTENSIONS,
    }
