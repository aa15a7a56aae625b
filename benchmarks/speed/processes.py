"""Start programs, and read what they use."""

import contextlib
import resource
import subprocess
import sys

import psutil

XSSGUARD = [sys.executable, "-m", "xssguard"]


@contextlib.contextmanager
def running(command, **options):
    with subprocess.Popen(command, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def family(process):
    """A process and all of its descendants."""
    parent = psutil.Process(process.pid)
    return [parent, *parent.children(recursive=True)]


def cpu_of_ended_children():
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
