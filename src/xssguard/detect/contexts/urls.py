"""What a value does as a link's or a frame's address."""

import re

from ada_url import URL

from xssguard import costs
from xssguard.detect.contexts.javascript import Code, judge_code
from xssguard.detect.evidence import Sign
from xssguard.limits import Budget
from xssguard.text.names import PROBES, any_of
from xssguard.text.octets import percent_decode

_SCHEME = re.compile(r"[\x00-\x20]*+[jJvVlL][a-zA-Z\t\r\n]++:")
_SCRIPT_SCHEMES = ("javascript:", "vbscript:", "livescript:")
# "JavaScript: Closures (2019)" is a valid call, and far more often a title.
_TITLE = re.compile(r"JavaScript: +[A-Z][a-z]+ +\([\w ,.-]*\)\s*", re.IGNORECASE)
_PROBE = re.compile(any_of(*PROBES, "print"))
# The usual ways to write a link that goes nowhere, or back.
_PLACEHOLDER = re.compile(
    r"\s*(?:void\s*\(\s*+\w*+\s*\)|(?:window\.)?history\.(?:back\(|go\(-1)\))[\s;]*", re.IGNORECASE
)


def judge_url(address: str, budget: Budget) -> Sign | None:
    if _SCHEME.match(address) is None:
        return None
    budget.spend(costs.URL + len(address) * costs.URL_BYTE)
    try:
        href = URL(address.encode("utf-8", "replace").decode()).href
    except ValueError:
        return None
    if not href.startswith(_SCRIPT_SCHEMES):
        return None
    budget.spend(len(href))  # Escaping can make it twelve times as long.
    code = percent_decode(href.partition(":")[2].encode()).decode("utf-8", "replace")
    if _PLACEHOLDER.fullmatch(code) or (_TITLE.fullmatch(address) and not _PROBE.search(code)):
        return Sign.IDLE_SCRIPT_URL
    works = judge_code(code, budget) >= Code.CALLING
    return Sign.SCRIPT_URL if works else Sign.IDLE_SCRIPT_URL
