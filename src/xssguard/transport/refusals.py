"""What a refused client is told: a status and an incident id, and none of its own input."""

from dataclasses import dataclass
from http import HTTPStatus

from xssguard.verdict import GapKind, Verdict

_GAP_STATUS = {
    GapKind.TOO_LARGE: 413,
    GapKind.TOO_MANY_FIELDS: 413,
    GapKind.TOO_MUCH_WORK: 413,
    GapKind.TOO_DEEP: 400,
    GapKind.UNREADABLE: 400,
    GapKind.FAILURE: 503,
}
_EXPLANATION = {
    400: "The request could not be read.",
    403: "The request was refused.",
    413: "The request is too large.",
    503: "The request could not be checked. Try again later.",
}


def refusal_status(verdict: Verdict) -> int:
    """A request that only ran into a limit is not called an attack."""
    if verdict.is_attack or not verdict.gaps:
        return 403
    return _GAP_STATUS[verdict.gaps[0].kind]


@dataclass(frozen=True, slots=True)
class Refusal:
    status: int
    incident: str

    @property
    def status_line(self) -> str:
        return f"{self.status} {HTTPStatus(self.status).phrase}"

    @property
    def body(self) -> bytes:
        return f"{_EXPLANATION[self.status]}\nIncident: {self.incident}\n".encode()

    @property
    def headers(self) -> list[tuple[str, str]]:
        return [
            ("content-type", "text/plain; charset=utf-8"),
            ("content-length", str(len(self.body))),
            ("cache-control", "no-store"),
            ("x-content-type-options", "nosniff"),
            ("x-incident-id", self.incident),
        ]
