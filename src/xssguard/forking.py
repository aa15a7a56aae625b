"""Fork safely while other threads inspect, and keep forked workers small."""

import gc
import os
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from threading import get_ident

# The numbers of glibc's `mallopt`.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8
_MIB = 1024 * 1024
_POLL_SECONDS = 0.0005

# RE2 and ONNX Runtime hold locks of their own while they run, which a child would inherit and wait
# for. So a fork waits until no other thread is inside an inspection's step.
_inspecting: set[int] = set()
_forking = threading.Lock()


def hold_forks() -> None:
    """Until this thread calls `allow_forks`."""
    _inspecting.add(get_ident())
    if _forking.locked():
        allow_forks()
        with _forking:
            _inspecting.add(get_ident())


def allow_forks() -> None:
    _inspecting.discard(get_ident())


@contextmanager
def safe_to_fork() -> Iterator[None]:
    """A pause in a long inspection, so that no fork has to wait for its end."""
    was_holding = get_ident() in _inspecting
    allow_forks()
    try:
        yield
    finally:
        if was_holding:
            hold_forks()


def _wait_for_inspections() -> None:
    _forking.acquire()
    while _inspecting - {get_ident()}:
        time.sleep(_POLL_SECONDS)


def _start_child() -> None:
    # A thread that was about to give way is not in the child.
    _inspecting.clear()
    _forking.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(
        before=_wait_for_inspections, after_in_parent=_forking.release, after_in_child=_start_child
    )


def prepare_to_fork() -> None:
    # The collector writes to each object that it visits, which would copy the supervisor's pages
    # into every worker, and hold up requests while it walks the libraries.
    gc.collect()
    gc.freeze()
    if platform.libc_ver()[0] == "glibc":
        # Left alone, glibc gives each thread a heap of its own, and after one large body stops
        # handing blocks of that size back to the system.
        import ctypes

        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_ARENA_MAX, 1)
        mallopt(_MMAP_THRESHOLD, _MIB)
        mallopt(_TRIM_THRESHOLD, 4 * _MIB)
