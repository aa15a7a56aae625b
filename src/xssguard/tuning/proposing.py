"""Send the field types that `tune` chose to a console, where an admin accepts or rejects each."""

import http.client
import json
from contextlib import suppress

from pydantic import ValidationError

from xssguard.alerts.notices import cause
from xssguard.alerts.sinks import ConsoleSink, SinkError
from xssguard.errors import ConfigError, InputError
from xssguard.policy.issued import MOST_PROPOSALS, Proposals, TypeCure
from xssguard.policy.runtime_settings import AlertSettings
from xssguard.records.instances import application_of
from xssguard.terminal import counted
from xssguard.tuning.explaining import evidence
from xssguard.tuning.running import Result
from xssguard.tuning.selectors import ANY_METHOD


def console_at(address: str) -> ConsoleSink:
    """Call it before tuning, so that a wrong address or a missing token costs no run."""
    try:
        return ConsoleSink(str(AlertSettings(console=address).console), "proposals")
    except ValidationError:
        raise ConfigError("--propose is a console's address, as http://127.0.0.1:8090.") from None


def propose(result: Result, console: ConsoleSink) -> str:
    """Returns what to tell the user."""
    cures, fleet = [], result.guard.config.fleet
    application = application_of(fleet.name) if fleet else None
    for entry in result.decision.entries:
        method = entry.template.method
        cure = {"route": entry.template.path, "methods": [] if method == ANY_METHOD else [method]}
        cure |= {"field": entry.subject, "type": str(entry.choice)}
        # A limit, or a selector for every field, is not the console's to issue.
        with suppress(ValidationError):
            reason = evidence(entry, result.support)
            cures.append(
                TypeCure.model_validate(cure | {"reason": reason, "application": application})
            )
    proposals = Proposals(cures=tuple(cures[:MOST_PROPOSALS]))
    try:
        new = int(json.loads(console.post(proposals.model_dump_json()))["new"])
    except (OSError, http.client.HTTPException, SinkError, ValueError, LookupError, TypeError) as e:
        why = e if isinstance(e, SinkError) else cause(e)
        raise InputError(f"The policy is written, but the console took no proposal: {why}.") from e
    said = f"Proposed {counted(len(proposals.cures), 'type')} to the console, {new:,} of them new."
    if left := len(result.decision.entries) - len(proposals.cures):
        said += f" It cannot issue the other {left:,}: deploy those in the file."
    return said
