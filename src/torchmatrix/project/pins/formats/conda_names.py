"""conda's names for PyPI's packages, and the conda packages that PyPI does not have."""

import re

ON_PYPI = {
    "pytorch": "torch",
    "pytorch-gpu": "torch",
    "pytorch-cpu": "torch",
    "torchvision-cpu": "torchvision",
    "torchtriton": "triton",
    "pyg": "torch-geometric",
    "pytorch-geometric": "torch-geometric",
    "pytorch-scatter": "torch-scatter",
    "pytorch-sparse": "torch-sparse",
    "pytorch-cluster": "torch-cluster",
    "pytorch-spline-conv": "torch-spline-conv",
    "ignite": "pytorch-ignite",
    "opencv": "opencv-python",
    "py-opencv": "opencv-python",
    "py-xgboost": "xgboost",
    "pytables": "tables",
    "pyqt": "pyqt5",
    "msgpack-python": "msgpack",
    "brotli-python": "brotli",
    "dask-core": "dask",
    "tensorflow-gpu": "tensorflow",
    "python-graphviz": "graphviz",
    "python-xxhash": "xxhash",
    "python-tzdata": "tzdata",
    "python-lmdb": "lmdb",
    "python-blosc": "blosc",
    "python-kaleido": "kaleido",
    "python-flatbuffers": "flatbuffers",
    "python-fastjsonschema": "fastjsonschema",
    "python-libarchive-c": "libarchive-c",
    "pysoundfile": "soundfile",
    "prompt-toolkit-base": "prompt-toolkit",
}
# PyPI's releases of these have a fourth number, for the build.
WITH_A_BUILD_NUMBER = ("opencv-python",)
# Asked only where no build string tells. Some are also the names of unrelated packages on PyPI.
_NOT_PYTHON = re.compile(
    r"lib(?!rosa$|cst$|tmux$|clang$|sass$|pysal$).*|(xorg|fonts?|r|m2w64|msys2|aws-c|ros)-.*"
    r"|(gcc|gxx|gfortran|binutils|sysroot|kernel-headers|ld|clang|clangxx)(-.*)?|.*-compilers?"
    r"|cuda(?!-python$|-bindings$).*|cu(dnn|tensor|sparselt|pti)|nccl|nvcc.*|magma.*|nsight.*"
    r"|(open)?blas(-devel)?|nomkl|(intel|llvm)-(openmp|cmplr.*)|tbb(-devel)?|openmpi|mpich|mpi"
    r"|ca-certificates|openssl|ncurses|readline|sqlite|tk|tcl|xz(-.*)?|zlib(-ng)?|zstd|bzip2|lz4-c"
    r"|lzo|snappy|(c-)?blosc2?|brotli-bin|jpeg|openjpeg|giflib|lcms2|lerc|jbig|jasper|jxrlib"
    r"|ffmpeg|lame|x26[45]|openh264|aom|dav1d|svt-av1|sox|gmp|mpfr|mpc|gnutls|nettle|p11-kit"
    r"|freetype|fontconfig|freeglut|cairo|pango|pixman|harfbuzz|graphite2|fribidi|graphviz|icu"
    r"|glib(-tools)?|dbus|expat|pcre2?|gettext|gstreamer|gst-.*|qt[56]?(-.*)?|pyqt5?-(sip|impl)"
    r"|hdf[45]|yaml(-cpp)?|zeromq|krb5|keyutils|c-ares|curl|wget|git(-lfs)?|make|compilers"
    r"|pkg-config|nodejs|openjdk|rust|go|perl|pandoc|boost(-cpp)?|eigen|.*-cpp|re2|gflags|glog"
    r"|nspr|nss|mysql-(common|libs)|alsa-lib|patchelf|unzip|zip|ninja-base|tzdata|python-abi"
    r"|vc|vs20.*|ucrt|vc14-runtime|icc-rt|pthread-stubs|pytorch-mutex|cpython|pybind11-abi"
)
_PYTHON_BUILD = re.compile(r"py[0-9h_]|cp3|pypi")
# Built as Python packages, and only parts of another, or not published on PyPI.
_PARTS = re.compile(
    r"(numpy|tensorflow)-base|lib(opencv|torch|faiss.*)|python-abi|anaconda|pytorch-mutex|cpython"
    r"|ninja-base|pyqt5?-(sip|impl)|sip|pyqtchart|pyqtwebengine|backports|ruamel-yaml|boost"
    r"|cuda-.*(?<!python)(?<!bindings)|importlib-metadata-.*|singledispatch|blas|pybind11-global"
)


def pypi_name(name: str, build: str) -> str | None:
    """PyPI's name for a canonical conda name, or None for a package that only conda has."""
    if name in ON_PYPI and (not build or _PYTHON_BUILD.search(build) or "pytorch" in name):
        return ON_PYPI[name]
    if name.startswith("-") or _PARTS.fullmatch(name):
        return None
    is_told = re.search(r"_[0-9]+$|^[0-9]+$", build) and "*" not in build
    is_python = _PYTHON_BUILD.search(build) if is_told else not _NOT_PYTHON.fullmatch(name)
    return ON_PYPI.get(name, name.removesuffix("-base")) if is_python else None
