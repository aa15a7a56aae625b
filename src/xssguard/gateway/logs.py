"""The server's log: alerts as JSON on stdout, all else on stderr, and never any traffic."""

import logging
import os
import sys
import tempfile

from xssguard.alerts.notices import trace


class _NoTraffic(logging.Formatter):
    """Libraries quote targets and headers in their arguments and in exceptions' messages."""

    def format(self, record: logging.LogRecord) -> str:
        only_numbers = record.args and all(isinstance(each, int) for each in record.args)
        if only_numbers or record.name.partition(".")[0] == "xssguard":
            message = record.getMessage()
        else:
            # asyncio adds the repr of the objects at fault, from the second line on.
            message = str(record.msg).partition("\n")[0]
        if record.exc_info and record.exc_info[1]:
            message += f": {trace(record.exc_info[1])}"
        return f"{self.formatTime(record)} {record.levelname} [{record.process}] {message}"


def configure_logging() -> None:
    errors = logging.StreamHandler(sys.stderr)
    errors.setFormatter(_NoTraffic())
    # Below WARNING, uvicorn logs the target of every WebSocket.
    logging.basicConfig(level=logging.WARNING, handlers=[errors], force=True)
    logging.getLogger("xssguard").setLevel(logging.INFO)
    alerts = logging.getLogger("xssguard.alerts")
    alerts.handlers, alerts.propagate = [_AlertLines()], False


class _AlertLines(logging.Handler):
    """Unlike a StreamHandler's, a failure here reaches the count of dropped alerts."""

    def __init__(self) -> None:
        super().__init__()
        # Workers' long lines would mix in a pipe. A file's lock is freed if its holder is killed.
        self._turn = tempfile.TemporaryFile()  # noqa: SIM115

    def emit(self, record: logging.LogRecord) -> None:
        os.lockf(self._turn.fileno(), os.F_LOCK, 0)
        try:
            sys.stdout.write(f"{record.getMessage()}\n")
            sys.stdout.flush()
        finally:
            os.lockf(self._turn.fileno(), os.F_ULOCK, 0)
