"""Hold back each reply that took work on the site's data, so that its time says nothing of it."""

import logging
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager

log = logging.getLogger("xssguard.federation")


@contextmanager
def taking(seconds: float) -> Iterator[None]:
    """The block ends after that time, also if it fails. An overrun is rounded up to a doubling."""
    began = time.monotonic()
    try:
        yield
    finally:
        if seconds:
            took = time.monotonic() - began
            if took > seconds:
                log.warning(
                    "A reply took %.1f s, over the %g s that hide its time. Raise answer_seconds.",
                    took,
                    seconds,
                )
                seconds *= 2 ** math.ceil(math.log2(took / seconds))
            time.sleep(max(0.0, began + seconds - time.monotonic()))
