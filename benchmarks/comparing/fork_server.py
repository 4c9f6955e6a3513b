"""Runs in a stack. Imports the libraries once, and forks for each script that stdin names."""

import json
import os
import runpy
import sys
import traceback
from contextlib import suppress
from importlib import import_module

import torch

from torchmatrix_probe.compare import startup

torch.optim.SGD([torch.zeros(1)], 1)  # It imports dynamo.
with suppress(ImportError):
    import_module("torchvision")
with suppress(ImportError):
    from transformers import BertModel, GPT2Model, Trainer  # noqa: F401

for line in sys.stdin:
    script, folder, settings = json.loads(line)
    if not os.fork():
        os.chdir(os.path.dirname(script))
        log = os.open("output", os.O_WRONLY | os.O_CREAT)
        os.dup2(log, 1)
        os.dup2(log, 2)
        try:
            sys.argv[:] = [script]
            startup.install(folder, os.getcwd(), **settings)
            runpy.run_path(script, run_name="__main__")
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)
    print(os.wait()[1], flush=True)
