"""Workers on a Dask cluster. It needs the `cluster` extra.

Dask runs a dead worker's tasks again elsewhere, and a task has no effect but its result.
"""

import logging
import pickle
import threading
import time
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from distributed import Client, Future, KilledWorker, WorkerPlugin, get_worker
from distributed.comm import get_address_host_port

from xssguard.errors import XssGuardError
from xssguard.guard import Guard
from xssguard.scanning.files import File
from xssguard.scanning.packing import pack_guard
from xssguard.scanning.tasks import Done, Task, Work
from xssguard.terminal import Terminal, safe

_COUNT_SECONDS = 2.0
_unpacking = threading.Lock()


class Kit(WorkerPlugin):  # type: ignore[misc]
    """The pickled work and guard. The scheduler gives it to each worker, even one that joins later.

    As an argument of the tasks, it would draw them all to the worker that had it first.
    """

    def __init__(self, data: bytes) -> None:
        self.name, self.release, self.data = f"xssguard-{uuid.uuid4()}", _release(), data


class Cluster:
    def __init__(self, client: Client, kit: str, opens_urls: bool) -> None:
        self._client, self._kit, self._opens_urls = client, kit, opens_urls
        self._workers, self._counted = 0, -_COUNT_SECONDS

    @property
    def workers(self) -> int:
        """They come and go."""
        if time.monotonic() > self._counted + _COUNT_SECONDS:
            self._workers, self._counted = sum(self._client.nthreads().values()), time.monotonic()
        return self._workers or 1

    def can_open(self, file: File) -> bool:
        return self._opens_urls and bool(file.url)

    def submit(self, task: Task) -> Future:
        # Pickled, because Dask looks inside arguments for tasks of its own.
        return self._client.submit(scan_part, self._kit, pickle.dumps(task), pure=False)


@contextmanager
def join_cluster(
    address: str, work: Work[Any], guard: Guard, model: Path | None, opens_urls: bool
) -> Iterator[Cluster]:
    kit = Kit(pickle.dumps((work, pack_guard(guard, model))))
    # Dask would print a traceback for each connection that it loses. We say what that means.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        # A client that fails on its address takes a minute to close.
        get_address_host_port(address)
        client = Client(address, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise XssGuardError(f"Cannot reach a Dask scheduler at {safe(address)}: {error}") from error
    with client:
        if not client.nthreads():
            Terminal(stderr=True).line("xssguard: the cluster has no worker yet; waiting for one")
        try:
            client.register_plugin(kit)
            yield Cluster(client, kit.name, opens_urls)
        except KilledWorker as error:
            raise XssGuardError(
                "Several workers died over one task, so the run is incomplete. "
                "Their logs say why; they may need more memory."
            ) from error
        except CancelledError as error:
            raise XssGuardError("The scheduler was lost, so the run is incomplete.") from error
        finally:
            # A worker that dies just now must not cost the run its results.
            with suppress(Exception):
                if client.status == "running":
                    client.unregister_worker_plugin(kit.name)


def scan_part(kit_name: str, task: bytes) -> Done | None:
    kit = get_worker().plugins[kit_name]
    if kit.release != (own := _release()):
        raise XssGuardError(f"A worker has xssguard {own}, not {kit.release}. Install the same.")
    with _unpacking:
        work, guard = _unpack(kit.data)
    asked: Task = pickle.loads(task)
    return asked.run(work, guard)


@cache
def _release() -> str:
    return version("xssguard")


@lru_cache(maxsize=2)
def _unpack(kit: bytes) -> tuple[Work[Any], Guard]:
    work, packed = pickle.loads(kit)
    return work, packed.unpack(get_worker().local_directory)
