"""Pages as served with nothing to echo, which tell a page's own markup from an echo."""

import re
import time

from xssguard.inputs.request import Request
from xssguard.inputs.response import Response
from xssguard.limits import MIB
from xssguard.memo import Memo

MOST_BYTES = 16 * MIB
# A page changes when its application does.
_KEPT_SECONDS = 600
_MAY_TELL = re.compile(rb"""[%+<>'"`(\\]""")


class Baselines:
    def __init__(self) -> None:
        self._pages: Memo[int, tuple[float, Response]] = Memo(MOST_BYTES)

    def of(self, request: Request) -> Response | None:
        until, response = self._pages.get(page_key(request), (0.0, None))
        return response if time.monotonic() < until else None

    def offer(self, request: Request, response: Response) -> None:
        """For a response in which no echo was found."""
        is_usable = response.status == 200 and response.kind and not len(request.body)
        if is_usable and has_plain_head(request) and not self.of(request):
            kept = time.monotonic() + _KEPT_SECONDS, response
            self._pages.keep(page_key(request), kept, len(response.body))


def has_plain_head(request: Request) -> bool:
    """Whether it has nothing that could show how a page escapes."""
    if _MAY_TELL.search(request.target):
        return False
    return not any(ord("<") in value or ord("'") in value for _, value in request.headers)


def page_key(request: Request) -> int:
    return hash((request.header("host"), request.target.partition(b"?")[0]))
