"""Text logs of other proxies. Each is a pattern whose groups are named as `named` knows them."""

import re
from collections.abc import Callable
from typing import NamedTuple

from xssguard.captures.access import undo_backslashes
from xssguard.captures.named import Leaf, read_named
from xssguard.captures.records import Record, Value


class LineFormat(NamedTuple):
    kind: str
    pattern: re.Pattern[str]
    unescape: Callable[[str], str] = str


_FORMATS = (
    LineFormat(
        "Envoy or Istio log",
        # Envoy escapes nothing. It puts the peer's address last in X-Forwarded-For.
        re.compile(
            r'\[\d{4}-\d\d-\d\dT[\d:.]++Z\] "(?P<request>\S++ \S++ [\w/.-]++)" \d{1,3} \S++ '
            r'(?:\S++ \S++ "[^"]*+" )?\d++ \d++ [\d-]++ [\d-]++ '
            r'"(?P<x_forwarded_for>(?:[^",]*+, ?)*+(?P<ip>[^"]*+))" "(?P<user_agent>.*)" '
            r'"(?P<request_id>[^"]*+)" "(?P<host>[^"]*+)" "[^"]*+"'
            r"(?: \S++ \S++ \S++ (?P<client_ip>\S++)(?P<extra>.*))?"
        ),
    ),
    LineFormat(
        "Squid log",
        re.compile(
            r"\d{10}\.\d{3} ++\d++ (?P<client_ip>\S++) \w++/\d{3} \d++ (?P<method>\S++) "
            r"(?P<url>\S++) (?P<user>\S++) \w++/\S++ (?P<extra>.*)"
        ),
    ),
    LineFormat(
        "Nginx Proxy Manager log",
        re.compile(
            r"\[\d\d/\w{3}/\d{4}[\d: +-]++\] [\w ,:-]{1,80}? - (?P<method>\S++) https? "
            r'(?P<host>\S++) "(?P<request_uri>[^"]*+)" \[Client (?P<client_ip>[^\]]++)\] '
            r'(?:\[[^\]]*+\] )++"(?P<user_agent>[^"]*+)" "(?P<referer>[^"]*+)"'
        ),
        undo_backslashes,
    ),
)
# What Docker Compose, a container runtime or syslog puts before a program's own line.
WRAPPER = re.compile(
    r"(?:[\w.-]++ *+\| )?"
    r"(?:\d{4}-\d\d-\d\dT\S++ std(?:out|err) F "
    r"|(?:<\d++>)?(?:\w{3} [ \d]\d [\d:]{8}|\d{4}-\d\d-\d\dT\S++) [\w.-]++ [\w./-]++(?:\[\d++\])?: "
    r"|\d{4}-\d\d-\d\dT\S++ )?"
)
# A server's messages about itself. They are inspected all the same.
OWN_MESSAGE = re.compile(
    r"(?:Proxy|Server|backend|Stopping|Pausing) \S|\[(?:NOTICE|WARNING|ALERT)\]|/docker-entrypoint"
    r"|\d\d-[\w-]++\.sh: |\d{4}/\d\d/\d\d [\d:]{8} \[(?:notice|info|warn)\] "
    r"|\[\d{4}-\d\d-\d\d [\d:.]++\]\[\d++\]\[\w++\]"
)
_TIME = re.compile(r"\d\d:\d\d:\d\d|\b1\d{9}\b")
_REQUEST = re.compile(r"\b(?:GET|POST|PUT|HEAD|DELETE|PATCH|OPTIONS)\W{1,3}(?:/|https?://)")


def read_listed_line(number: int, prefix: str, line: str) -> Record | None:
    """None if `line`, which stood after `prefix`, is in none of these formats."""
    for kind, pattern, unescape in _FORMATS:
        if found := pattern.fullmatch(line):
            parts = {name: text for name, text in found.groupdict().items() if text is not None}
            record = read_named(number, kind, (Leaf((n,), unescape(t)) for n, t in parts.items()))
            record.add("prefix", prefix)
            # A forged quote could have cut a tag in two.
            record.uncut = Value("", line) if "<" in line and '"' in line else None
            return record
    return None


def looks_logged(line: str) -> bool:
    """Whether it has a time and a request, as a line of any access log does."""
    return bool(_TIME.search(line) and _REQUEST.search(line))
