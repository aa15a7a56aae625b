"""The ways in: what needs an ingest token, and browsers' reports under limits."""

import codecs
import hmac
from typing import Annotated

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from starlette.concurrency import run_in_threadpool

from xssguard.alerts.browser.describing import BROWSER
from xssguard.alerts.browser.limits import MOST_BYTES
from xssguard.alerts.browser.receiving import (
    ReportsRefusedError,
    admit_request,
    read_batch,
    too_many,
)
from xssguard.console.access import read_body, require_token
from xssguard.console.intake import entry_for, read_line
from xssguard.console.site import Site, TheSite
from xssguard.console.store import alerts, instances, policies, proposals
from xssguard.errors import InputError
from xssguard.limits import MIB
from xssguard.policy.issued import Proposals
from xssguard.records.instances import InstanceReport

MAX_BATCH_BYTES = 16 * MIB
_MAX_INSTANCE_BYTES = 32 * 1024
_MAX_PROPOSAL_CHARS = 4096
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


@router.post("/api/instances")
async def take_instance(
    request: Request, site: TheSite, token: Annotated[str, Depends(require_token)]
) -> Response:
    """The answer is the signed policy, if the instance takes it and has an older one."""
    report = InstanceReport.model_validate_json(await read_body(request, _MAX_INSTANCE_BYTES))
    signed = await run_in_threadpool(_note_instance, site, report, token)
    return Response(signed, 200 if signed else 204, media_type="text/plain")


@router.post("/api/proposals")
async def take_proposals(
    request: Request, site: TheSite, token: Annotated[str, Depends(require_token)]
) -> dict[str, int]:
    cures = Proposals.model_validate_json(await read_body(request, MIB)).cures
    if any(len(cure.model_dump_json()) > _MAX_PROPOSAL_CHARS for cure in cures):
        raise InputError(f"A proposal is over {_MAX_PROPOSAL_CHARS:,} characters.")
    return {"new": await run_in_threadpool(proposals.add, site.database, cures, token)}


def _note_instance(site: Site, report: InstanceReport, token: str) -> str | None:
    instances.note(site.database, report, token)
    with site.database.reading() as connection:
        return None if report.policy is None else policies.signed_after(connection, report.policy)


def _store_alerts(site: Site, body: bytes) -> dict[str, int]:
    entries = []
    for number, line in enumerate(body.removeprefix(codecs.BOM_UTF8).splitlines(), 1):
        try:
            entries += [read_line(line)] if line.strip() else []
        except InputError as error:
            raise HTTPException(400, f"Line {number}: {error} Nothing was stored.") from None
    # A site passes on reports that anybody could send it.
    new, _ = site.quota.store(site.database, [e for e in entries if e.instance == BROWSER])
    new += alerts.add(site.database, [e for e in entries if e.instance != BROWSER])
    return {"accepted": len(entries), "new": new}


@router.options("/reports/{key}")
async def allow_reports() -> Response:
    return Response(status_code=204, headers=_ANY_ORIGIN)


@router.post("/reports/{key}")
async def take_reports(key: str, request: Request, site: TheSite) -> Response:
    if not hmac.compare_digest(key.encode(), request.app.state.report_key.encode()):
        raise HTTPException(404, "This is not the console's address for reports.")
    sender = request.client.host if request.client else None
    try:
        admit_request(site.throttle, sender)
        body = await read_body(request, MOST_BYTES)
        await run_in_threadpool(_store_reports, site, body, sender)
    except ReportsRefusedError as refusal:
        waiting = {"Retry-After": "60"} if refusal.status == 429 else {}
        raise HTTPException(refusal.status, refusal.reason, _ANY_ORIGIN | waiting) from None
    return Response(status_code=204, headers=_ANY_ORIGIN)


def _store_reports(site: Site, body: bytes, sender: str | None) -> None:
    reports = read_batch(site.guard, site.throttle, body, sender)
    _, is_all = site.quota.store(site.database, [entry_for(alert) for alert in reports])
    if not is_all:
        raise too_many()
