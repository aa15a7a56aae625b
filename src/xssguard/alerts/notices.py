"""Messages for the operator about xssguard's own health. They never quote traffic."""

import contextlib
import logging
import os
import ssl
import time
import traceback

from xssguard.alerts.outlet import Outlet

REPEAT_SECONDS = 30


def _log(message: str) -> None:
    with contextlib.suppress(Exception):
        logging.getLogger("xssguard").error("%s", message)


_outlet = Outlet(_log, size=100)
_last_said: dict[str, float] = {}


def notice(message: str) -> None:
    """Log without waiting, and not once per request: metrics do the counting."""
    now = time.monotonic()
    if now - _last_said.get(message, -REPEAT_SECONDS) >= REPEAT_SECONDS:
        if len(_last_said) > 1000:
            _last_said.clear()
        _last_said[message] = now
        _outlet.offer(message)


def cause(error: BaseException) -> str:
    """An exception's own message may quote traffic or a secret address, so it is never used."""
    if isinstance(error, ssl.SSLCertVerificationError):
        return "its TLS certificate is not trusted, or is for another name"
    # TLS and name resolution put codes of their own into `errno`.
    if (
        isinstance(error, OSError)
        and not isinstance(error, ssl.SSLError)
        and (error.errno or 0) > 0
    ):
        return os.strerror(error.errno or 0)
    return type(error).__name__


def trace(error: BaseException) -> str:
    return f"{cause(error)} at\n{''.join(traceback.format_tb(error.__traceback__)).rstrip()}"
