"""Write routes into the text of a policy, and leave the rest of it as it is.

tomlkit gathers the `[[routes]]` of a file into one place, which parts them from their comments. So
it is given one route at a time.
"""

import re
import textwrap
import tomllib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.items import Array, InlineTable

from xssguard.errors import ConfigError
from xssguard.terminal import safe
from xssguard.tuning.deciding import Entry
from xssguard.tuning.placing import Draft, Table

_WIDTH = 98
_HEADER = re.compile(r"""(?m)^[ \t]*+\[(?![ \t]*+["']?routes["']?[ \t]*+\.)""")
_ROUTE = re.compile(r"""[ \t]*+\[\[[ \t]*+["']?routes["']?[ \t]*+\]\]""")

Explain = Callable[[Entry], str]


def with_routes(text: str, drafts: Sequence[Draft], explain: Explain) -> str:
    if not any(draft.entries for draft in drafts):
        return text
    ending = "\r\n" if "\r\n" in text else "\n"
    before = tomllib.loads(text)
    sections = [*_sections(text.replace("\r\n", "\n").removesuffix("\n") + "\n")]
    routes = [n for n, section in enumerate(sections) if _ROUTE.match(section)]
    if "routes" in before and not routes:
        sections[0] = _with_inline_routes(sections[0], drafts, explain)
    else:
        for draft in drafts:
            if draft.index is None:
                sections.append("\n" + _comment(draft, explain) + _new_route(draft.table))
            elif draft.entries:
                at = routes[draft.index]
                sections[at] = _comment(draft, explain) + _changed_route(sections[at], draft)
    written = "".join(sections).replace("\n", ending)
    with suppress(tomllib.TOMLDecodeError):
        if tomllib.loads(written) == before | {"routes": [draft.table for draft in drafts]}:
            return written
    raise ConfigError(
        "The policy's layout cannot be kept, so nothing was written. Put each route's tables "
        "straight after its [[routes]] line."
    )


def _sections(text: str) -> Iterator[str]:
    """The top of the file, then each table. A route has its own tables with it."""
    start = 0
    for header in _HEADER.finditer(text):
        # Otherwise the bracket is inside a string or a list.
        with suppress(tomllib.TOMLDecodeError):
            tomllib.loads(section := text[start : header.start()])
            yield section
            start = header.start()
    yield text[start:]


def _new_route(table: Table) -> str:
    route = tomlkit.table()
    for key, value in table.items():
        route[key] = value if key == "fields" else _inline(value)
    return tomlkit.dumps({"routes": [route]})


def _changed_route(section: str, draft: Draft) -> str:
    """Comments at the end are about whatever comes next, and stay at the end."""
    lines = section.split("\n")
    end = max(n for n, line in enumerate(lines, 1) if line.strip()[:1] not in ("", "#"))
    document: Any = tomlkit.parse("\n".join(lines[:end]) + "\n")
    _update(document["routes"][0], draft.table)
    return str(document.as_string().rstrip("\n")) + "\n" + "\n".join(lines[end:])


def _with_inline_routes(top: str, drafts: Sequence[Draft], explain: Explain) -> str:
    document = tomlkit.parse(top)
    routes = document["routes"]
    assert isinstance(routes, Array)
    for draft in drafts:
        if draft.index is None:
            routes.add_line(_inline(draft.table))
        else:
            _update(routes[draft.index], draft.table)
    comments = "".join(_comment(draft, explain) for draft in drafts if draft.entries)
    start = re.compile(r"""(?m)^(?=[ \t]*+["']?routes["']?[ \t]*+=)""")
    return start.sub(lambda _: comments, document.as_string(), 1)


def _update(route: Any, wanted: Table) -> None:
    for key in ("fields", "limits"):
        if key in wanted and key not in route:
            route[key] = _inline(wanted[key])
        for name, value in wanted.get(key, {}).items():
            if route[key].get(name) != value:
                route[key][name] = value


def _inline(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    table: InlineTable = tomlkit.inline_table()
    table.update({key: _inline(each) for key, each in value.items()})
    return table


def _comment(draft: Draft, explain: Explain) -> str:
    notes = [*map(explain, draft.entries)]
    if draft.copied_from:
        notes.append(f"The other settings are those of {draft.copied_from}, which this overrides.")
    wrapper = textwrap.TextWrapper(
        _WIDTH, "# ", "#   ", break_long_words=False, break_on_hyphens=False
    )
    return "".join(wrapper.fill(safe(note)) + "\n" for note in notes)
