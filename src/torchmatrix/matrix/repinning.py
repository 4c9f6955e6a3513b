"""A stack with one pin changed."""

from dataclasses import replace

from torchmatrix.families import TORCH_FAMILY
from torchmatrix.matrix.model import Kind, Pin, Source, Stack
from torchmatrix.versions import cuda_of
from torchmatrix_probe.records.cases import canonical_name

_TO_SPACES = str.maketrans(dict.fromkeys("<>=!~;[", " "))


def names_in(stack: Stack) -> set[str]:
    """The packages that a stack pins or builds."""
    return {pin.name for pin in stack.pins} | {source.name for source in stack.sources}


def constrained(constraint: str) -> str:
    """The package that a constraint is about."""
    return canonical_name(constraint.translate(_TO_SPACES).split()[0])


def freed(stack: Stack, *names: str) -> Stack:
    """The stack with any version of these packages allowed."""
    pins = [
        replace(pin, text="any", kind=Kind.ANY, specifier="") if pin.name in names else pin
        for pin in stack.pins
    ]
    kept = [each for each in stack.constraints if constrained(each) not in names]
    return replace(stack, pins=tuple(pins), constraints=tuple(kept))


def without(stack: Stack, name: str) -> Stack:
    """The stack without this package."""
    pins = tuple(pin for pin in stack.pins if pin.name != name)
    sources = tuple(source for source in stack.sources if source.name != name)
    return replace(freed(stack, name), pins=pins, sources=sources)


def with_pin(stack: Stack, pin: Pin | Source) -> Stack:
    """The stack with this pin in place of the package's own, whose extras are kept."""
    own, rest = stack.pin(pin.name), without(stack, pin.name)
    if isinstance(pin, Source):
        return replace(rest, sources=(*rest.sources, pin))
    extras = pin.extras or (own.extras if own else "")
    return replace(rest, pins=(replace(pin, extras=extras), *rest.pins))


def with_exact(stack: Stack, name: str, version: str) -> Stack:
    """The stack with this package pinned to one release."""
    return with_pin(stack, Pin(name, version, Kind.EXACT, f"=={version}"))


def split_build(pin: Pin) -> tuple[Pin, str | None]:
    """Split `torch==1.9.0+cu111` into `torch==1.9.0` and 11.1. Other pins have no build."""
    cuda = cuda_of(pin.specifier)
    if not (cuda and pin.name in TORCH_FAMILY and pin.kind is Kind.EXACT):
        return pin, None
    specifier, text = (each.partition("+")[0] for each in (pin.specifier, pin.text))
    return replace(pin, specifier=specifier, text=text), cuda
