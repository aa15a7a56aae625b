"""Keep forked workers small."""

import ctypes
import gc
import platform

from xssguard.limits import MIB

# The numbers of glibc's `mallopt`.
_TRIM_THRESHOLD, _MMAP_THRESHOLD, _ARENA_MAX = -1, -3, -8


def prepare_to_fork() -> None:
    # The collector writes to each object that it visits, which would copy the supervisor's pages
    # into every worker, and hold up requests while it walks the libraries.
    gc.collect()
    gc.freeze()
    if platform.libc_ver()[0] == "glibc":
        # Left alone, glibc gives each thread a heap of its own, and after one large body stops
        # handing blocks of that size back to the system.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_ARENA_MAX, 1)
        mallopt(_MMAP_THRESHOLD, MIB)
        mallopt(_TRIM_THRESHOLD, 4 * MIB)
