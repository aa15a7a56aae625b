"""Runs at a fixed interval, named SERIES-1, SERIES-2 and so on. A restart keeps to the schedule."""

import time
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from typing import NoReturn

from xssguard.federation.errors import FederationError
from xssguard.federation.folders import CoordinatorFolder, checked_name
from xssguard.records.runs import list_reports

_RETRY = timedelta(hours=1)


def keep_running(
    home: CoordinatorFolder,
    series: str,
    every: timedelta,
    play: Callable[[str], object],
    say: Callable[[str], None],
) -> NoReturn:
    while True:
        name, due = next_run(home, series, every, datetime.now(UTC))
        say(f"{name} is due at {due:%Y-%m-%d %H:%M} UTC.")
        time.sleep(max(0.0, (due - datetime.now(UTC)).total_seconds()))
        try:
            play(name)
        except FederationError as error:
            say(str(error))
            time.sleep(min(every, _RETRY).total_seconds())


def next_run(
    home: CoordinatorFolder, series: str, every: timedelta, now: datetime
) -> tuple[str, datetime]:
    """A stopped run is tried again for one interval. After a finished one, an interval passes."""
    numbered = {
        int(number): report
        for report in list_reports(home.runs)
        if (number := report.name.removeprefix(f"{series}-")).isdecimal() and number != report.name
    }
    last = numbered.get(latest := max(numbered, default=0))
    following = checked_name(f"{series}-{latest + 1}")
    if last and last.state == "finished":
        return following, last.updated + every
    return last.name if last and now - last.started < every else following, now
