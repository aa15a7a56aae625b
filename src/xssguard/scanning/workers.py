"""Where a command's work is done: here, in several processes, or on a cluster."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import NamedTuple

from xssguard.errors import InputError
from xssguard.guard import Guard
from xssguard.scanning.files import File
from xssguard.scanning.spreading import Pool, Spreader
from xssguard.scanning.tasks import Result, Work


class Workers(NamedTuple):
    """`cluster` is a Dask scheduler's address. The paths are those that the guard was given."""

    jobs: int = 1
    cluster: str | None = None
    config: Path | None = None
    model: Path | None = None

    @contextmanager
    def spread(
        self, files: list[File], work: Work[Result], guard: Guard, needs_disk: bool = False
    ) -> Iterator[Spreader[Result]]:
        """If reading `needs_disk`, a cluster is sent every file's parts."""
        starting: AbstractContextManager[Pool | None] = nullcontext()
        if self.cluster and self.jobs > 1:
            raise InputError("Use either --jobs or --cluster. A cluster has its own workers.")
        if self.cluster:
            from xssguard.scanning.cluster import join_cluster

            starting = join_cluster(self.cluster, work, guard, self.model, not needs_disk)
        elif self.jobs > 1:
            from xssguard.scanning.jobs import start_processes

            # A store's library has threads and connections, which a fork would break.
            may_fork = not any(file.url for file in files)
            starting = start_processes(self.jobs, work, guard, (self.config, self.model), may_fork)
        with starting as pool:
            yield Spreader(files, work, guard, pool)
