"""An entry's evidence, and what it gives up. No value from the traffic is quoted."""

from xssguard.policy.field_types import FieldType
from xssguard.terminal import counted
from xssguard.tuning.cases import Mark
from xssguard.tuning.deciding import Entry
from xssguard.tuning.support import Support

_GIVES_UP = {
    FieldType.HTML: "attacks that need an attribute, a URL or a script around them. The page must "
    "put this field only between tags.",
    FieldType.MARKDOWN: "attacks in code blocks and spans, and those that need an attribute or a "
    "script around them. The page must render this field as Markdown.",
    FieldType.WATCH: "every attack in this field, which is only counted. The application must "
    "escape it, sanitise it or let only staff write it.",
}
_GIVES_UP_TIME = "time and memory, since a request here may cost that much more to inspect."


def explain(entry: Entry, support: Support) -> str:
    gives_up = _GIVES_UP[entry.choice] if isinstance(entry.choice, FieldType) else _GIVES_UP_TIME
    return f"{entry.subject} is {entry.choice}. {evidence(entry, support)} Gives up: {gives_up}"


def evidence(entry: Entry, support: Support) -> str:
    claims = [claim for claim in entry.claims if not support.is_suspect(claim)] or entry.claims
    cases = [*dict.fromkeys(claim.case for claim in claims)]
    marked = sum(case.mark is Mark.FALSE_ALARM for case in cases)
    senders = support.senders(claims)
    grounds = [
        *["vouched for by --honest"] * support.honest,
        *[f"from {counted(senders, 'sender')}"] * (senders > 0),
        *[f"{marked:,} marked as a false alarm"] * (marked > 0),
        *["seen to come back escaped"] * any(claim.is_escaped for claim in claims),
    ]
    text = f"Evidence: {', '.join([counted(len(cases), 'request'), *grounds])}; "
    text += f"the first is {cases[0].position}."
    if entry.choice is not FieldType.WATCH and all(claim.need.is_guess for claim in claims):
        text += " The type is a guess from excerpts: if alerts go on, tune again."
    if suspects := {claim.case for claim in entry.claims if support.is_suspect(claim)}:
        first = min(case.position for case in suspects)
        is_guess = all(claim.need.is_guess for claim in entry.claims if claim.case in suspects)
        lets = "may also let" if is_guess and entry.choice is not FieldType.WATCH else "also lets"
        text += f" It {lets} {counted(len(suspects), 'likely attack')} pass, such as {first}."
    return text
