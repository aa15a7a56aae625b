"""A site in a process of its own, which takes one request at a time.

FLARE lets a coordinator overlap its requests, and answers pings meanwhile. In the interpreter that
works on the site's data, a ping's delay would time that work.
"""

import logging
import subprocess
import sys
import threading
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from pathlib import Path


class SiteProcess:
    """The process ends when this end of its pipe closes, also in a crash."""

    def __init__(self, folder: Path) -> None:
        self._turn = threading.Lock()
        self._pipe, other_end = Pipe()
        with other_end:
            number = other_end.fileno()
            command = [sys.executable, "-m", __name__, str(folder), str(number)]
            self.process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[number])

    def handle(self, request: bytes) -> bytes:
        with self._turn:
            self._pipe.send_bytes(request)
            return self._pipe.recv_bytes()

    def close(self) -> None:
        self._pipe.close()


def _serve(folder: Path, pipe: Connection) -> None:
    from xssguard.federation.folders import SiteFolder
    from xssguard.federation.site.loading import open_site

    logging.basicConfig(format="%(asctime)s - %(name)s - %(levelname)s - %(message)s")
    site = open_site(SiteFolder.open(folder))
    with suppress(EOFError, ConnectionError):
        while True:
            pipe.send_bytes(site.handle(pipe.recv_bytes()))


if __name__ == "__main__":
    _serve(Path(sys.argv[1]), Connection(int(sys.argv[2])))
