"""The decision service: a JSON API with its OpenAPI page, and the forward-auth endpoint."""

import asyncio
from collections.abc import Callable
from importlib.metadata import version

from fastapi import FastAPI, HTTPException
from fastapi import Request as HttpRequest
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, RedirectResponse

from xssguard.gateway.api_models import Answer, RequestQuestion, ValueQuestion
from xssguard.gateway.api_page import CONTENT_SECURITY_POLICY, render_page
from xssguard.gateway.proxies import ext_authz, forward_auth
from xssguard.gateway.tokens import WRONG_TOKEN, Token
from xssguard.inputs.request import Request
from xssguard.policy.routes import RoutePolicy
from xssguard.transport.asgi_body import RecordedBody
from xssguard.transport.asgi_io import Receive, Scope, Send, head_from, off_loop, respond_plainly
from xssguard.transport.enforcer import Enforcer, Ruling
from xssguard.transport.refusals import OVERLOADED
from xssguard.verdict import GapKind

_OPEN_PATHS = ("/", "/docs", "/openapi.json")
_BODY = "xssguard.body"
_MOST_PROBLEMS = 10
_GAP_STATUS = {GapKind.TOO_LARGE: 413, GapKind.UNREADABLE: 400}


class DecisionService:
    def __init__(self, enforcer: Enforcer, token: Token | None = None) -> None:
        self._enforcer = enforcer
        self._token = token or Token(None)
        self._api = _build_api(enforcer)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        path, headers = scope["path"], self._token.admit(scope["headers"])
        if headers is None and path not in _OPEN_PATHS:
            # Not a 5xx, after which a proxy that fails open would pass everything.
            await respond_plainly(scope, send, 401, WRONG_TOKEN)
            return
        scope = {**scope, "headers": scope["headers"] if headers is None else headers}
        if path == forward_auth.PATH:
            await forward_auth.answer(self._enforcer, scope, receive, send)
        elif path.startswith(ext_authz.PREFIX):
            await ext_authz.answer(self._enforcer, scope, receive, send)
        else:
            await self._answer_program(scope, receive, send)

    async def _answer_program(self, scope: Scope, receive: Receive, send: Send) -> None:
        # FastAPI would read any amount of JSON into memory, for as long as it takes.
        head = head_from(scope)
        most = 4 * self._enforcer.route(Request("GET", "/")).limits.text_bytes
        settings = self._enforcer.settings
        if most < settings.body_bytes:
            settings = settings.model_copy(update={"body_bytes": most})
        body = RecordedBody(receive, settings, RoutePolicy())
        try:
            await body.read_all(head)
            if body.gap:
                status = _GAP_STATUS.get(body.gap.kind, 503)
                await JSONResponse({"detail": body.gap.reason}, status)(scope, receive, send)
            elif body.complete:
                await self._api({**scope, _BODY: body}, body.receive, send)
        finally:
            body.close()


async def _answer(inspection: "asyncio.Future[Ruling]", asked: HttpRequest) -> Answer:
    ruling = await asked.scope[_BODY].unless_client_leaves(inspection)
    if ruling is None:
        raise HTTPException(499, "the client left")
    if ruling.refusal and OVERLOADED in ruling.verdict.gaps:
        headers = {"retry-after": "1", "x-incident-id": ruling.incident}
        raise HTTPException(503, OVERLOADED.reason, headers)
    return await asyncio.to_thread(Answer.of, ruling) if ruling.rewritten else Answer.of(ruling)


def _build_api(enforcer: Enforcer) -> FastAPI:
    api = FastAPI(
        title="xssguard",
        summary="Ask whether a value or a request carries cross-site scripting.",
        version=version("xssguard"),
        # FastAPI's own pages load their scripts from a CDN.
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )

    @api.post("/v1/check", summary="Judge one value")
    async def check(question: ValueQuestion, asked: HttpRequest) -> Answer:
        ruling = off_loop(enforcer.rule_on_value, question.text, question.context)
        return await _answer(ruling, asked)

    @api.post("/v1/inspect", summary="Judge a whole request")
    async def inspect(question: RequestQuestion, asked: HttpRequest) -> Answer:
        def rule(has_left: Callable[[], bool]) -> Ruling:
            request = question.request()
            route = enforcer.route(request)
            return enforcer.rule(request, route, request.body, channel="api", has_left=has_left)

        return await _answer(off_loop(rule), asked)

    @api.get("/docs", include_in_schema=False)
    async def docs() -> HTMLResponse:
        headers = {"content-security-policy": CONTENT_SECURITY_POLICY}
        return HTMLResponse(render_page(api.openapi()), headers=headers)

    @api.get("/", include_in_schema=False)
    async def home() -> RedirectResponse:
        return RedirectResponse("docs")

    @api.exception_handler(RequestValidationError)
    async def explain(_: HttpRequest, error: RequestValidationError) -> JSONResponse:
        # The default answer repeats the input, which may be a secret or an attack.
        problems = [
            {
                "loc": problem["loc"][: 1 if problem["type"] == "extra_forbidden" else 2],
                "msg": problem["msg"],
                "type": problem["type"],
            }
            for problem in error.errors()[:_MOST_PROBLEMS]
        ]
        if isinstance(error.body, bytes):
            problems[0]["msg"] = "Send JSON, with Content-Type: application/json"
        return JSONResponse({"detail": problems}, 422)

    return api
