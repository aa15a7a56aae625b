"""The times in logs. A record keeps its time as text, since few records are ever shown."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

_MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split()  # noqa: SIM905
_MONTH = f"(?P<month>{'|'.join(_MONTHS)})"
_CLOCK = r"(?P<clock>\d\d:\d\d:\d\d(?:[.,]\d{1,9})?)"
# ModSecurity 2 doubles a minus sign.
_ZONE = r"(?: ?-?(?P<zone>Z|UTC|[+-]\d\d(?::?\d\d)?))?"
_DATES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"(?P<year>\d{{4}})[-/](?P<month>\d\d)[-/](?P<day>\d\d)[T ]{_CLOCK}{_ZONE}",
        rf"(?P<day>\d\d)/{_MONTH}/(?P<year>\d{{4}})[: ]{_CLOCK}{_ZONE}",
        rf"\w{{3}} {_MONTH} {{1,2}}(?P<day>\d\d?) {_CLOCK} (?P<year>\d{{4}}){_ZONE}",
        # Azure's portal, in US English. Locales with the day first pad it, or have no AM and PM.
        r"(?P<month>[1-9]\d?)/(?P<day>[1-9]\d?)/(?P<year>\d{4}), "
        rf"(?P<clock>\d?\d:\d\d:\d\d(?:\.\d{{1,9}})?)[ \u202f](?P<half>[AP])M{_ZONE}",
    )
]
# Seconds since 1970, or thousandths, millionths or billionths of them.
_EPOCH = re.compile(r"(?P<seconds>[1-4]\d{9})(?P<fraction>\.\d{1,9}|(?:\d{3}){0,3})", re.ASCII)
is_time = re.compile(
    "|".join(re.sub(r"\?P<\w+>", "?:", each.pattern) for each in (*_DATES, _EPOCH)), re.ASCII
).fullmatch


def first_time_in(text: str) -> str:
    return next((found[0] for date in _DATES if (found := date.search(text))), "")


def iso_time(text: str) -> str | None:
    """In UTC, to the millisecond. If the log names no zone, then neither does the result."""
    with suppress(ValueError, OverflowError):
        if time := _parse(text):
            time = time.astimezone(UTC) if time.tzinfo else time
            return time.isoformat(timespec="milliseconds").replace("+00:00", "Z")
    return None


def _parse(text: str) -> datetime | None:
    if epoch := _EPOCH.fullmatch(text):
        microseconds = int(epoch["fraction"].lstrip(".").ljust(6, "0")[:6])
        return datetime.fromtimestamp(int(epoch["seconds"]), UTC) + timedelta(0, 0, microseconds)
    if not (date := next(filter(None, (each.fullmatch(text) for each in _DATES)), None)):
        return None
    month = _MONTHS.index(date["month"]) + 1 if date["month"] in _MONTHS else int(date["month"])
    zone = (date["zone"] or "").replace("UTC", "Z")
    hour, _, rest = date["clock"].partition(":")
    if half := date.groupdict().get("half"):
        hour = f"{int(hour) % 12 + 12 * (half == 'P'):02}"
    return datetime.fromisoformat(
        f"{date['year']}-{month:02}-{date['day']:0>2}T{hour}:{rest}{zone}"
    )
