"""A stack is never reported under pins that its environment does not hold."""

from torchmatrix.errors import Uninstallable
from torchmatrix.matrix.model import Kind, Stack
from torchmatrix.versions import satisfies
from torchmatrix_probe.runner.contents import Contents


def check_label(stack: Stack, contents: Contents) -> None:
    """Raise Uninstallable unless the environment holds what the stack pins."""
    if stack.cuda and contents.cuda not in (None, stack.cuda):
        raise _mismatch(f"cuda {stack.cuda}", f"a torch built for {contents.cuda}")
    for pin in stack.pins:
        if pin.marker or pin.kind not in (Kind.EXACT, Kind.SERIES, Kind.RANGE):
            continue
        held = contents.packages.get(pin.name)
        # conda-forge's 2.5.1 calls itself 2.5.1.post107.
        if not held or not satisfies(pin.specifier, held):
            raise _mismatch(f"{pin.name} {pin.text}", held or "none")


def _mismatch(asked: str, held: str) -> Uninstallable:
    return Uninstallable(f"the stack asks for {asked}, but its environment holds {held}")
