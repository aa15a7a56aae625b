"""Find and stop cross-site scripting in web requests."""

from importlib import import_module
from typing import TYPE_CHECKING

from xssguard.echo import Echo, EchoContext, EchoState
from xssguard.errors import XssGuardError
from xssguard.verdict import Action, Context, Finding, Gap, Verdict

if TYPE_CHECKING:
    from xssguard.guard import Guard
    from xssguard.inputs.request import Request
    from xssguard.inputs.response import Response

__all__ = [
    "Action",
    "Context",
    "Echo",
    "EchoContext",
    "EchoState",
    "Finding",
    "Gap",
    "Guard",
    "Request",
    "Response",
    "Verdict",
    "XssGuardError",
]

# Guard brings the parsers and ONNX Runtime, which `xssguard --help` should not wait for.
_LAZY = {
    "Guard": "xssguard.guard",
    "Request": "xssguard.inputs.request",
    "Response": "xssguard.inputs.response",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'xssguard' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(_LAZY[name]), name)
        return value
