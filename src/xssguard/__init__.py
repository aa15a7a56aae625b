"""Find and stop cross-site scripting in web requests."""

from importlib import import_module
from typing import TYPE_CHECKING

from xssguard.errors import XssGuardError
from xssguard.verdict import Action, Context, Finding, Gap, Verdict

if TYPE_CHECKING:
    from xssguard.guard import Guard
    from xssguard.inputs.request import Request

__all__ = ["Action", "Context", "Finding", "Gap", "Guard", "Request", "Verdict", "XssGuardError"]

# Guard brings the parsers and ONNX Runtime, which `xssguard --help` should not wait for.
_LAZY = {"Guard": "xssguard.guard", "Request": "xssguard.inputs.request"}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'xssguard' has no attribute {name!r}")
        value = globals()[name] = getattr(import_module(_LAZY[name]), name)
        return value
