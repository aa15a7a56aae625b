"""What Docker, Compose, Kubernetes, syslog and log collectors put around a program's own line."""

import re
from functools import lru_cache

from xssguard.captures.json_lines import read_json_line
from xssguard.captures.records import Record, Value
from xssguard.records.tables import fold_name

DOCKER_KEY = "log"
_KEYS = (DOCKER_KEY, "message", "msg", "line", "textpayload")
_ISO_TIME = r"\d{4}-\d\d-\d\dT[\d:.Z+-]++"
_PREFIX = re.compile(
    # Docker Compose, or `kubectl logs --prefix`.
    r"(?P<container>[\w.-]++ *+\|(?: |$)|\[pod/[\w./-]++\] )?"
    # A container runtime, the two kinds of syslog, or `--timestamps`.
    rf"(?:{_ISO_TIME} std(?:out|err) F(?: |$)"
    rf"|(?:<\d++>)?(?:\w{{3}} [ \d]\d [\d:]{{8}}|{_ISO_TIME}) "
    r"[\w.-]++ [\w./-]++(?:\[\d++\])?:(?: |$)"
    rf'|<\d++>1 {_ISO_TIME} (?:[\w./-]++ ){{4}}(?:-|(?:\[[\w@=". -]*+\])++)(?: |$)'
    rf"|{_ISO_TIME} )?"
)


def split_prefix(text: str) -> tuple[str, str]:
    end = next(_PREFIX.finditer(text)).end()
    return text[:end], text[end:]


def possible_splits(text: str) -> list[tuple[str, str]]:
    """For a format whose own first words may look like a prefix."""
    found = next(_PREFIX.finditer(text))
    ends = dict.fromkeys([found.end(), len(found["container"] or ""), 0])
    return [(text[:end], text[end:]) for end in ends]


def wrapped_values(record: Record) -> list[Value]:
    """Those of a JSON object or a row that may be a line of another log."""
    return [value for value in record.values if _may_wrap(value.name)]


@lru_cache(maxsize=1024)
def _may_wrap(name: str) -> bool:
    return fold_name(name.rpartition(".")[2]) in _KEYS


def unwrapped(text: str) -> str:
    """The program's own line, with its ending."""
    if text.startswith('{"') and (record := read_json_line(0, text)):
        return next((value.text for value in record.values if value.name == DOCKER_KEY), text)
    bare = text.rstrip("\r\n")
    return split_prefix(bare)[1] + text[len(bare) :]
