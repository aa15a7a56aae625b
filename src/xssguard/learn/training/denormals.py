"""Keep numbers that are nearly zero off the processor's slow path."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """The mode is the processor's, so it would change every later sum on this thread."""
    was_flushing = torch.tensor(1e-30).mul(1e-10).item() == 0
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(was_flushing)
