"""Tiny stand-ins for real packages, with the same names, dependencies and dates."""

import base64
import hashlib
import io
import sys
import zipfile
from dataclasses import dataclass
from functools import cache
from importlib import metadata
from importlib.util import MAGIC_NUMBER, cache_from_source
from pathlib import Path

TORCH = """
import os
from types import SimpleNamespace

__version__ = {version!r}
version = SimpleNamespace(cuda={cuda!r})
_gpus = [tuple(map(int, gpu.split("."))) for gpu in os.environ.get("PRETEND_GPUS", "").split()]
cuda = SimpleNamespace(
    is_available=lambda: bool(_gpus),
    device_count=lambda: len(_gpus),
    get_device_name=lambda index: "Pretend GPU",
    get_device_capability=lambda index: _gpus[index],
    get_arch_list=lambda: ["sm_60", "sm_70"],
)
nn = SimpleNamespace(functional=SimpleNamespace(binary_cross_entropy_with_logits=len))
"""


@dataclass(frozen=True)
class Wheel:
    name: str
    filename: str
    content: bytes
    date: str
    yanked: bool = False

    @property
    def sha256(self):
        return hashlib.sha256(self.content).hexdigest()


def wheel(name, version, date="2020-01-01", requires=(), code="", files=None, tag="py3-none-any"):
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    needs = "".join(f"Requires-Dist: {need}\n" for need in requires)
    contents = {
        f"{module}/__init__.py": code or f"__version__ = {version!r}\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}",
        f"{info}/WHEEL": f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: {tag}\n",
        **(files or {}),
    }
    return Wheel(name, f"{module}-{version}-{tag}.whl", _zipped(contents, info), date)


def torch_wheel(version, date="2020-01-01", cuda="10.2", **more):
    header = f'#define TORCH_VERSION "{version}"\n#define TORCH_MAJOR {version.split(".")[0]}\n'
    files = {"torch/include/version.h": header, **more.pop("files", {})}
    code = TORCH.format(version=version, cuda=cuda)
    return wheel("torch", version, date, code=code, files=files, **more)


@cache
def repacked(name, folder=None):
    """The real package with its bytecode, from a folder or from the environment of these tests."""
    installed = next(metadata.distributions(name=name, path=[str(folder)] if folder else sys.path))
    stem = f"{name.replace('-', '_')}-{installed.version}"
    info = f"{stem}.dist-info"
    left_out = {f"{info}/{file}" for file in ("RECORD", "INSTALLER", "REQUESTED")}
    contents = {
        str(file): file.read_binary()
        for file in installed.files
        if ".." not in file.parts and file.suffix != ".pyc" and str(file) not in left_out
    }
    for file in (file for file in installed.files if file.suffix == ".py"):
        compiled = Path(cache_from_source(file.locate()))
        if str(file) in contents and compiled.exists():
            # Flagged as never to be checked, since an installer gives the source a new date.
            unchecked = MAGIC_NUMBER + (1).to_bytes(12, "little") + compiled.read_bytes()[16:]
            contents[cache_from_source(file)] = unchecked
    return Wheel(name, f"{stem}-py3-none-any.whl", _zipped(contents, info), "2015-01-01")


def usual_wheels():
    runtime = ["nvidia-cuda-runtime-cu12==12.4.127"]
    return [
        torch_wheel("1.1.0", "2019-04-30", cuda="9.0"),
        torch_wheel("1.9.0", "2021-06-15", requires=["helper"]),
        torch_wheel("1.9.1", "2021-09-21", requires=["helper"]),
        torch_wheel("1.10.2", "2022-01-27", requires=["helper"]),
        torch_wheel("2.5.1", "2024-10-29", cuda="12.4", requires=["helper", *runtime]),
        wheel("nvidia-cuda-runtime-cu12", "12.4.127", "2024-04-01"),
        wheel("torchvision", "0.10.0", "2021-06-15", ["torch==1.9.0"]),
        wheel("torchvision", "0.10.1", "2021-09-21", ["torch==1.9.1"]),
        wheel("torchvision", "0.11.3", "2022-01-27", ["torch==1.10.2"]),
        wheel("torchvision", "0.20.1", "2024-10-29", ["torch==2.5.1"]),
        wheel("transformers", "4.8.2", "2021-06-30"),
        wheel("transformers", "4.46.3", "2024-11-18", ["torch>=2"]),
        wheel("helper", "1.0", "2021-01-01"),
        wheel("helper", "2.0", "2023-01-01"),
        wheel("broken", "1.0", code="raise ImportError('undefined symbol: xyz')"),
    ]


def _zipped(contents, info):
    raw = {
        path: data if isinstance(data, bytes) else data.encode() for path, data in contents.items()
    }
    record = "".join(f"{path},sha256={_hash(data)},{len(data)}\n" for path, data in raw.items())
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for path, data in {**raw, f"{info}/RECORD": f"{record}{info}/RECORD,,\n"}.items():
            archive.writestr(zipfile.ZipInfo(path), data)
    return buffer.getvalue()


def _hash(data):
    return base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
