"""The index of builds as the page is given it. page/builds.js reads it."""

from typing import Any

import msgspec

from torchmatrix.releases import builds
from torchmatrix.releases.builds.model import PACKAGES
from torchmatrix.releases.builds.reported import cuda_numbers_compared

_FACTS = ("requires_python", "wheels", "requires", "only_on", "optional", "cuda", "cudas")


def builds_data() -> dict[str, Any]:
    """Each release with the position of its needs, which many share, and each build of torch."""
    needs: dict[bytes, int] = {}

    def position(release: builds.Release) -> int:
        facts = {name: getattr(release, name) for name in (*_FACTS, "prebuilt_for")}
        facts["cuda_numbers"] = cuda_numbers_compared(release)
        said = msgspec.json.encode({name: fact for name, fact in facts.items() if fact})
        return needs.setdefault(said, len(needs))

    releases = {
        name: [(each.version, position(each)) for each in builds.releases_of(name)]
        for name in PACKAGES
    }
    torch_builds = [
        msgspec.to_builtins(msgspec.structs.replace(build, source="", base=None))
        for torch in builds.releases_of("torch")
        for build in builds.torch_builds(torch.version)
    ]
    return {
        "releases": releases,
        "needs": list(map(msgspec.json.decode, needs)),
        "torchBuilds": torch_builds,
    }
