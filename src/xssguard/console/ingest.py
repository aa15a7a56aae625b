"""The two ways in: alerts with a token, and browsers' reports under a rate limit and a quota."""

import codecs
import hmac
import io
from itertools import islice

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool

from xssguard.captures.formats import InputFormat
from xssguard.captures.reader import read_records
from xssguard.console.access import read_body, require_token
from xssguard.console.intake import from_browser, read_line
from xssguard.console.site import Site, TheSite
from xssguard.console.store import alerts
from xssguard.console.throttle import EACH_A_MINUTE
from xssguard.errors import InputError
from xssguard.limits import MIB

MAX_BATCH_BYTES = 16 * MIB
MAX_REPORT_BYTES = 64 * 1024
# The Reporting API asks first. No answer here holds anything to read.
_ANY_ORIGIN = {
    "Access-Control-Allow-Origin": "*",
    "Access-Control-Allow-Headers": "Content-Type",
    "Access-Control-Max-Age": "86400",
}

router = APIRouter()


@router.post("/api/alerts", dependencies=[Depends(require_token)])
async def take_alerts(request: Request, site: TheSite) -> dict[str, int]:
    """All lines or none. The answer comes only once they are on disk."""
    body = await read_body(request, MAX_BATCH_BYTES)
    return await run_in_threadpool(_store_alerts, site, body)


def _store_alerts(site: Site, body: bytes) -> dict[str, int]:
    entries = []
    for number, line in enumerate(body.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        try:
            entries += [read_line(line)] if line.strip() else []
        except InputError as error:
            raise HTTPException(400, f"Line {number}: {error} Nothing was stored.") from None
    return {"accepted": len(entries), "new": alerts.add(site.database, entries)}


@router.options("/reports/{key}")
async def allow_reports() -> Response:
    return Response(status_code=204, headers=_ANY_ORIGIN)


@router.post("/reports/{key}")
async def take_reports(key: str, request: Request, site: TheSite) -> Response:
    if not hmac.compare_digest(key.encode(), request.app.state.report_key.encode()):
        raise HTTPException(404, "This is not the console's address for reports.")
    sender = request.client.host if request.client else ""
    if not site.throttle.allows(sender):
        raise HTTPException(429, "Too many reports.", _ANY_ORIGIN | {"Retry-After": "60"})
    body = await read_body(request, MAX_REPORT_BYTES)
    await run_in_threadpool(_store_reports, site, body, sender)
    return Response(status_code=204, headers=_ANY_ORIGIN)


def _store_reports(site: Site, body: bytes, sender: str) -> None:
    # The reader would unpack gzip, and 64 KiB of it can hold 64 MiB.
    if not body.lstrip().startswith((b"{", b"[")):
        raise HTTPException(400, "A report is JSON.", _ANY_ORIGIN)
    records = list(read_records(io.BytesIO(body).read1, wanted=InputFormat.JSON))
    if problem := next((record.unread for record in records if record.unread), None):
        raise HTTPException(400, f"Nothing was stored: {problem}.", _ANY_ORIGIN)
    entries = []
    for index, record in enumerate(islice((r for r in records if r.report), EACH_A_MINUTE)):
        # The request paid for the first report of a batch.
        if index and not site.throttle.allows(sender):
            break
        entries.append(from_browser(site.guard, record, sender or None))
    if not site.quota.store(site.database, [entry for entry in entries if entry]):
        raise HTTPException(429, "Too many reports.", _ANY_ORIGIN)
