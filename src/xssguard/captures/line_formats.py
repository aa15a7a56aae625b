"""Text logs of other proxies. Each is a pattern whose groups are named as `named` knows them."""

import re
from collections.abc import Callable, Iterable
from typing import NamedTuple

from xssguard.captures.access import undo_backslashes
from xssguard.captures.cloudfront_lines import REAL_TIME, STANDARD
from xssguard.captures.named import read_named
from xssguard.captures.records import Record, Value
from xssguard.captures.times import first_time_in


class LineFormat(NamedTuple):
    """`names` are those of the pattern's groups, if it does not name them itself."""

    kind: str
    pattern: re.Pattern[str]
    unescape: Callable[[str], str] = str
    names: tuple[str, ...] = ()


FORMATS = (
    LineFormat(
        "Envoy or Istio log",
        # Envoy escapes nothing. It puts the peer's address last in X-Forwarded-For.
        re.compile(
            r'\[(?P<time>\d{4}-\d\d-\d\dT[\d:.]++Z)\] "(?P<request>\S++ \S++ [\w/.-]++)" '
            # What Istio adds here has changed from release to release.
            r'[\d-]{1,3} \S++ (?:(?:[^" ]\S*+ \S++ |"[^"]*+" )?"[^"]*+" )?'
            r"\d++ \d++ [\d-]++ [\d-]++ "
            r'"(?P<x_forwarded_for>(?:[^",]*+, ?)*+(?P<ip>[^"]*+))" "(?P<user_agent>.*)" '
            r'"(?P<request_id>[^"]*+)" "(?P<host>[^"]*+)" "[^"]*+"'
            r"(?: \S++ \S++ \S++ (?P<client_ip>\S++)(?P<extra>.*))?"
        ),
    ),
    LineFormat(
        "Squid log",
        re.compile(
            r"(?P<time>\d{10}\.\d{3}) ++-?\d++ (?P<client_ip>\S++) \w++/\d{3} \d++ "
            # By default it cuts the query off.
            r"(?P<method>\S++) (?P<uri>\S++) (?P<user>\S++) \w++/\S++ (?P<extra>.*)"
        ),
    ),
    LineFormat(
        "Nginx Proxy Manager log",
        re.compile(
            r"\[(?P<time>\d\d/\w{3}/\d{4}[\d: +-]++)\] [\w ,:-]{1,80}? - (?P<method>\S++) "
            r'https? (?P<host>\S++) "(?P<request_uri>[^"]*+)" \[Client (?P<client_ip>[^\]]++)\] '
            r'(?:\[[^\]]*+\]\]? )++"(?P<user_agent>[^"]*+)" "(?P<referer>[^"]*+)"'
        ),
        undo_backslashes,
    ),
    *(
        LineFormat("CloudFront log", pattern, str, names)
        for pattern, names in (STANDARD, REAL_TIME)
    ),
    LineFormat(
        "Amazon S3 log",
        # It escapes no quote. What S3 does by itself, such as expiry, has no request.
        re.compile(
            r"[\w-]++ [\w.-]++ \[(?P<time>\d\d/\w{3}/\d{4}[\d: +-]++)\] (?P<remote_ip>\S++) "
            r"(?P<user>\S++) [\w-]++ [A-Z]\w++\.[\w.-]++ (?P<object>\S++) "
            r'(?:"(?P<request>\S++ \S++ \S+)"|"?-"?) [\d-]++ [\w-]++ (?:[\d-]++ ){4}'
            r'(?:"(?P<referer>(?>.*?(?=" ["-])))"|-) (?:"(?P<user_agent>.*)"|-) (?P<extra>[^"]*+)'
        ),
    ),
    LineFormat(
        "IIS log in its own format",
        # Its date is in the server's locale, so day and month cannot be told apart.
        re.compile(
            r"(?P<client_ip>[\w.:%]++), (?P<user>\S+), [\d/.-]++, [\d:]++, W3SVC\d++, [\w.-]++, "
            r"[\w.:%]++, (?:\d++, ){5}(?P<method>\S+), (?P<path>\S+), (?P<query>\S+),"
        ),
    ),
    LineFormat(
        "uvicorn, Flask or Django log",
        # They escape no quote, and Flask colours the request even in a file.
        re.compile(
            r"(?:(?:INFO: ++)?(?P<remote_addr>[\w.:\[\]]++) - (?:- )?)?"
            r'(?:\[(?P<time>\d\d/\w{3}/\d{4} [\d:]{8})\] )?"(?:\x1b\[\d++m)*+'
            r'(?P<request>\S++ .* HTTP/[\d.]++)(?:\x1b\[0m)?" \d{3}(?P<extra>[\w \'-]*+)'
        ),
    ),
)
# A server's messages about itself. They are inspected all the same.
OWN_MESSAGE = re.compile(
    r"(?:Proxy|Server|backend|Stopping|Pausing) \S|\[(?:NOTICE|WARNING|ALERT)\]|/docker-entrypoint"
    r"|\d\d-[\w-]++\.sh: |\d{4}/\d\d/\d\d [\d:]{8} \[(?:notice|info|warn)\] "
    r"|\[\d{4}-\d\d-\d\d [\d:.]++\]\[\d++\]\[\w++\]"
    # Istio's agent, and a TCP or UDP stream through Nginx Proxy Manager.
    r"|\d{4}-\d\d-\d\dT[\d:.]++Z\t(?:debug|info|warn|warning|error|critical)\t"
    r"|\[\d\d/\w{3}/\d{4}[\d: +-]++\] \[Client [\w.:]++\] (?:TCP|UDP) \d{3} "
    r"|INFO: ++(?:Started|Finished|Waiting|Application|Uvicorn|Shutting) "
    r"|(?:\x1b\[\d++m)*+(?: \* [A-Z]|WARNING: This is a development server|Press CTRL\+C)"
)
_TIME = re.compile(r"\d:\d\d:\d\d|\b1\d{9}(?:\d{3}){0,3}\b")
# The target may have a label, as in `method=GET path="/"`, or come after a scheme and host.
_REQUEST = re.compile(
    r"\b(?:GET|POST|PUT|HEAD|DELETE|PATCH|OPTIONS)\W{1,12}?"
    r"(?:\w{1,16}+[=:]\W{0,2}?|(?:https?[\t ,])?(?:[\w-]{1,63}+\.[\w.-]{1,255}+[\t ,])?)"
    r"(?:/|https?://)"
    r'(?P<status>\S{0,8000}+ (?:HTTP/[\d.]++"? )?[1-5]\d\d\b)?'
)


def read_listed_line(
    number: int, prefix: str, line: str, formats: Iterable[LineFormat]
) -> Record | None:
    """None if `line`, which stood after `prefix`, is in none of these formats."""
    for kind, pattern, unescape, names in formats:
        if found := pattern.fullmatch(line):
            parts = zip(names or pattern.groupindex, texts := found.groups(), strict=True)
            paths = tuple([(name,) for name, text in parts if text is not None])
            record = read_named(number, kind, paths, [unescape(t) for t in texts if t is not None])
            record.time = record.time or first_time_in(prefix)
            record.add("prefix", prefix)
            # A forged quote could have cut a tag in two.
            record.uncut = Value("", line) if "<" in line and '"' in line else None
            return record
    return None


def looks_logged(line: str) -> bool:
    """Whether it has a request, and a time or a status, as a line of any access log does."""
    request = _REQUEST.search(line)
    return bool(request and (request["status"] or _TIME.search(line)))
