"""What the decision service's JSON API takes and gives."""

import base64
from typing import Annotated, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from xssguard.alerts.describe import describe_finding, describe_gap
from xssguard.inputs.request import Request
from xssguard.records.alerts import AlertFinding, AlertGap
from xssguard.transport.enforcer import Ruling
from xssguard.transport.rewriting import framed_headers
from xssguard.verdict import Action, Context

MOST_LISTED = 100


def _from_base64(text: object) -> bytes:
    try:
        return base64.b64decode("".join(text.split()), validate=True)  # type: ignore[attr-defined]
    except (AttributeError, ValueError):
        raise ValueError("must be base64") from None


class ValueQuestion(BaseModel):
    model_config = ConfigDict(
        extra="forbid", json_schema_extra={"examples": [{"text": "<svg onload=alert(1)>"}]}
    )

    text: str = Field(description="The value, as the application reads it.")
    context: Context | None = Field(None, description="Where the page puts it, if you know.")


class RequestQuestion(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={
            "examples": [{"method": "GET", "target": "/search?q=%3Csvg+onload%3Dalert(1)%3E"}]
        },
    )

    method: str = "GET"
    target: str = Field(description="The path and query, still percent-encoded.")
    headers: dict[str, str] | list[tuple[str, str]] = Field(
        [], description="An object, or pairs if a name repeats."
    )
    body: str = Field("", description="A body that is text.")
    body_base64: Annotated[bytes, BeforeValidator(_from_base64)] = Field(
        b"", description="Any other body, in base64."
    )
    client: str | None = Field(None, description="The address of the connection's peer.")

    @model_validator(mode="after")
    def _check_one_body(self) -> Self:
        if self.body and self.body_base64:
            raise ValueError("give body or body_base64, not both")
        return self

    def request(self) -> Request:
        body = self.body_base64 or self.body
        return Request(self.method, self.target, self.headers, body, self.client)


class Sanitised(BaseModel):
    target: str
    headers: list[tuple[str, str]]
    body_base64: str

    @classmethod
    def of(cls, request: Request) -> Self:
        return cls(
            target=_text(request.target),
            headers=[(_text(name), _text(value)) for name, value in framed_headers(request)],
            body_base64=base64.b64encode(request.body).decode(),
        )


class Answer(BaseModel):
    action: Action = Field(description="What the policy says to do.")
    is_attack: bool
    score: float
    findings: list[AlertFinding] = Field(description=f"The first {MOST_LISTED}, redacted.")
    gaps: list[AlertGap] = Field(description="What could not be inspected.")
    model: str
    incident: str | None = Field(description="The id of the alert, if one was raised.")
    sanitised: Sanitised | None = Field(description="The request to use instead, if rewritten.")

    @classmethod
    def of(cls, ruling: Ruling) -> Self:
        verdict, request = ruling.verdict, ruling.rewritten
        return cls(
            action=verdict.action,
            is_attack=verdict.is_attack,
            score=verdict.score,
            findings=[describe_finding(finding) for finding in verdict.findings[:MOST_LISTED]],
            gaps=[describe_gap(gap) for gap in verdict.gaps[:MOST_LISTED]],
            model=verdict.model_id,
            incident=ruling.incident,
            sanitised=Sanitised.of(request) if request else None,
        )


def _text(data: bytes) -> str:
    return data.decode("utf-8", "replace")
