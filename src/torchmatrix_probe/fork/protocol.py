"""What a fork server and its supervisor agree on. Only the server may import pytest."""

SERVER = "torchmatrix_probe.fork.server"
# A library reads HF_HOME once, at import. Through this descriptor, that one path still leads
# each case to a folder of its own.
OWN_FOLDER = 200
READY, UNCHANGED, FAILED, UNSAFE = b"r", b"u", b"f", b"x"
ROOT = "root"
PYTEST = "from torchmatrix_probe.fork.server import import_pytest; import_pytest()"
# In place of a statement: start pytest with the arguments that follow, each after a null.
SESSION = "pytest\0"
