"""Find and stop cross-site scripting in web requests."""

from xssguard.errors import XssGuardError
from xssguard.verdict import Action, Context, Finding, Gap, Verdict

__all__ = ["Action", "Context", "Finding", "Gap", "Verdict", "XssGuardError"]
