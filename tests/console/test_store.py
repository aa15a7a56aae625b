"""Each test runs on SQLite and on PostgreSQL."""

import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import product

import httpx
import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from consoles import ATTACK, LESSON, alert_for, console, copies, lines, request_with, texts
from runtime_servers import wait_for
from sqlalchemy import func, select, text

from xssguard.console.pages import marking
from xssguard.console.store import alerts, labels, marks, schema, tallies
from xssguard.console.store.alerts import Filter
from xssguard.console.store.database import DAY, HOUR, Database, StoreError
from xssguard.console.store.entries import to_entry
from xssguard.console.store.tallies import Period
from xssguard.errors import ConfigError
from xssguard.records.rows import Row

MONTH = Period(DAY, 30)
HOURS_AGO = [datetime.now(UTC) - timedelta(hours=number) for number in range(4)]


def add(database, *given):
    return alerts.add(database, [to_entry(alert) for alert in given])


def mark(database, wanted, label):
    return marks.mark(database, wanted, label, "test").alerts


def found(database, **wanted):
    return [
        stored.alert.id for batch in alerts.stream(database, Filter(**wanted)) for stored in batch
    ]


def top(database, facet, period=MONTH):
    with database.reading() as connection:
        return tallies.top(connection, facet, period, 3)


def test_migrations_build_the_schema_and_a_newer_one_is_refused(database, location):
    with database.writing() as connection:
        changes = compare_metadata(MigrationContext.configure(connection), schema.metadata)
        only_in_sqlite = [] if database.is_sqlite else ["alerts_for_search"]
        assert [change[1].name for change in changes] == only_in_sqlite
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(ConfigError, match=r"schema version 9999.*Upgrade xssguard"):
        Database(location)


def test_another_programs_database_is_left_alone(tmp_path):
    with sqlite3.connect(tmp_path / "shop.db") as connection:
        connection.execute("CREATE TABLE orders (id)")
    with pytest.raises(ConfigError, match="another program's tables"):
        Database(tmp_path / "shop.db")
    (tmp_path / "notes.txt").write_text("not a database " * 20)
    with pytest.raises(StoreError, match="not a database"):
        Database(tmp_path / "notes.txt")
    with pytest.raises(StoreError) as raised:
        Database(f"postgresql://me:hunter2@/alerts?host={tmp_path}")
    assert "hunter2" not in str(raised.value)


def test_search_filters_and_paging(database):
    first = alert_for(
        request_with("<svg onload=alert('100%_ÉTÉ')>", "/posts/17"), timedelta(hours=2)
    )
    odd = alert_for(
        request_with("<svg onload=alert('\0\u202e')>"), timedelta(hours=1), sender="\0" + "𝔁" * 900
    )
    same_time = copies(alert_for(request_with(LESSON, "/notes", "text", "POST")), 5)
    assert add(database, first, odd, *same_time, first) == 7
    assert add(database, first) == 0

    assert found(database, q="été ONLOAD") == found(database, q="%_") == [first.id]
    assert found(database, route="/posts/{id}") == [first.id]
    assert found(database, q="\0") == [odd.id]
    assert found(database, q="' OR 1=1 --") == []
    assert len(found(database, field="form:text", variant="stored")) == 5
    with database.reading() as connection:
        start = alerts.find(connection, Filter(), 3)
        rest = alerts.find(connection, Filter(), 10, start[-1])
        assert len({*start, *rest}) == 7
        assert alerts.fetch(connection, [rest[-2].id])[0].alert.findings == odd.findings


def test_a_sweep_finds_what_an_index_would(database, monkeypatch):
    add(
        database,
        *(
            alert_for(request_with(text, f"/{path}"), sender=sender, time=HOURS_AGO[number % 4])
            for number, (text, path, sender) in enumerate(
                product((ATTACK, LESSON), "abc", ("192.0.2.1", "192.0.2.10", "192.0.2.1:80"))
            )
        ),
    )
    filters = [
        Filter(q="save", route="/a"),
        Filter(q="192.0.2.1"),
        Filter(field="query:q", route="/b"),
    ]

    def pages():
        with database.reading() as connection:
            firsts = [alerts.find(connection, wanted, 2) for wanted in filters]
            rests = zip(filters, firsts, strict=True)
            return [first + alerts.find(connection, f, 20, first[-1]) for f, first in rests]

    expected = pages()
    assert [*map(len, expected)] == [3, 12, 6]
    for looked_up in range(6):
        monkeypatch.setattr(alerts, "_MOST_LOOKED_UP", looked_up)
        assert pages() == expected


def test_a_large_group_says_that_its_count_is_partial(operator_of_each, monkeypatch):
    monkeypatch.setattr(marking, "_COUNTED_AT_FIRST", 2)
    honest = alert_for(request_with(), timedelta(hours=1), sender="192.0.2.2")
    operator_of_each.ingest(honest, *copies(alert_for(request_with()), 2))
    group = {"label": "attack", "scope": "all", "search": "q=svg"}
    page = operator_of_each.submit("/alerts/label", **group)
    assert texts(page, "h1") == ["Mark at least 2 alerts from at least 1 sender as attack?"]
    page = operator_of_each.submit("/alerts/label", count_all=1, **group)
    assert texts(page, "h1, .warning") == ["Mark 3 alerts from 2 senders as attack?"]
    assert texts(page, "#group a") == ["search: svg"]


def test_an_incident_or_an_address_is_found_as_it_was_pasted(operator_of_each):
    def found(text, selector="h1, .toolbar h2"):
        return texts(operator_of_each.get("/alerts", params={"q": text}), selector)

    alert = alert_for(request_with())
    operator_of_each.ingest(alert, *copies(alert, 2, sender="192.0.2.10"))
    assert found(f'Hi, I got "Incident: {alert.id.upper()}" when I posted') == ["Alert 1 Blocked"]
    assert found(f"Incident: {'0' * 32}", ".empty")[0].startswith("No single alert")
    for pasted in ("192.0.2.1.", "(192.0.2.1),"):
        assert found(pasted) == ["Alerts", "1 alert"]
    # The same statement, once cached, with other words.
    assert [found(word)[1:] for word in ("onload", "onfocus", "on_oad")] == [["3 alerts"], [], []]


# What is meant, what looks like it, and the searches that must tell them apart.
ALIKE = [
    ("observer", "web-1", ["web-10", "old-web-1", "web-1b"], ["web-1", "WEB-1,", "svg web-1"]),
    ("observer", "Blog/eu-a", ["blog-old/eu-ab", "weblog"], ["blog", "eu-a", "blog/eu-a"]),
    ("sender", "ann", ["anna", "joann"], ["ann"]),
    ("path", "/find", ["/find-all", "/old/find", "/find/a"], ["/find", "GET /find"]),
    ("path", "/posts/1", ["/posts/17/a"], ["/posts/1", "/posts/{id}", "posts/1"]),
    ("path", "/7[a]*", ["/17[a]*", "/7aa"], ["7[a]*"]),
    ("field", "text", ["text2", "texts"], ["query:text"]),
]


def test_a_name_or_a_number_finds_and_marks_only_itself(operator_of_each):
    def alert_with(column, value):
        if column == "field":
            return alert_for(request_with(name=value), observer="host")
        return alert_for(request_with(), **{"observer": "host", column: value})

    operator, meant = operator_of_each, [alert_with(*case[:2]) for case in ALIKE]
    operator.ingest(*meant, *(alert_with(case[0], other) for case in ALIKE for other in case[2]))
    for alert, (*_, searches) in zip(meant, ALIKE, strict=True):
        for q in searches:
            [_, *rows] = operator.get("/alerts.csv", params={"q": q}).text.splitlines()
            assert [alert.id in row for row in rows] == [True], q
    operator.submit("/alerts/label", label="attack", scope="all", confirmed=1, search="q=web-1")
    assert found(operator.site.database, label="attack") == [meant[0].id]

    # Other words are found within longer ones, but a number never is.
    shown = {"web-10": ["web-10", "1 alert"], "web-": ["4 alerts"], "posts/17": ["1 alert"]}
    for q, expected in (shown | {"eb-1": ["3 alerts"], "/fin": ["4 alerts"]}).items():
        assert texts(operator.get("/alerts", params={"q": q}), "#names code, h2") == expected, q


def test_tallies_agree_with_the_alerts_under_concurrent_writers(database):
    base = alert_for(request_with())
    batches = [
        [*copies(base, 3, sender="192.0.2.9"), *copies(base, 2, sender=f"192.0.2.{100 + n}")]
        for n in range(8)
    ]
    with ThreadPoolExecutor(4) as pool:
        assert sum(pool.map(lambda batch: add(database, *batch), batches + batches)) == 40
    add(database, alert_for(request_with(), timedelta(days=3), sender="192.0.2.9"))
    assert top(database, "sender") == [("192.0.2.9", 25), ("192.0.2.100", 2), ("192.0.2.101", 2)]
    assert top(database, "route", Period(HOUR, 24)) == [("/search", 40)]


def test_retention_deletes_alerts_and_counts_but_not_labels(database):
    old, new = alert_for(request_with(LESSON), timedelta(days=20)), alert_for(request_with())
    add(database, old, new)
    mark(database, Filter(q="save()"), "false-alarm")
    for days in ("0", "21"):
        database.set("retention_days", days)
        assert alerts.expire(database) == 0
    database.set("retention_days", "7")
    assert alerts.expire(database) == 1
    assert (found(database), top(database, "route")) == ([new.id], [("/search", 1)])
    with database.reading() as connection:
        assert connection.scalar(select(func.count()).select_from(schema.documents)) == 1
    assert [(row.text, row.label) for row in labels.labelled_rows(database)] == [(LESSON, 0)]


def test_labels_can_be_changed_and_taken_back(database):
    secret = alert_for(request_with(name="password"))
    add(database, *copies(alert_for(request_with()), 3), secret)
    for label, expected in [("attack", [1]), ("false-alarm", [0]), ("unreviewed", [])]:
        assert mark(database, Filter(), label) == len(found(database, label=label)) == 4
        assert [row.label for row in labels.labelled_rows(database)] == expected

    doubtful = Row(label=1, text="a\0\ud800<b onx=", source="log", doubtful=True)
    assert labels.add_rows(database, [doubtful, doubtful]) == 1
    with database.reading() as connection:
        [waiting] = labels.page(connection, None, 5)
    assert (waiting.row, labels.labelled_rows(database)) == (doubtful, [])
    marks.review(database, waiting.id, 0, "test")
    assert labels.add_rows(database, [doubtful]) == 0
    assert labels.labelled_rows(database) == [Row(label=0, text=doubtful.text, source="log")]


def test_taking_a_label_back_loses_no_other_row(database, monkeypatch):
    def exported():
        return sorted((row.text, row.label) for row in labels.labelled_rows(database))

    add(database, alert_for(request_with(LESSON), timedelta(hours=1)))
    add(database, *copies(alert_for(request_with()), 2))
    labels.add_rows(database, [Row(label=1, text=LESSON, source="log", doubtful=True)])
    for number in (1, 2, 3):
        mark(database, Filter(ids=[number]), "attack")
    both = [(LESSON, 1), (ATTACK, 1)]
    mark(database, Filter(ids=[3]), "unreviewed")
    assert exported() == both, "its twin is still marked"
    monkeypatch.setattr(labels, "MOST_SAMPLED_ALERTS", 1)
    mark(database, Filter(), "attack")
    assert exported() == both, "a group too large to sample agrees with them"
    mark(database, Filter(), "unreviewed")
    with database.reading() as connection:
        assert [sample.row.text for sample in labels.page(connection, None, 5)] == [LESSON]
    assert exported() == []


def test_every_page_reads_from_it(operator_of_each):
    operator = operator_of_each
    operator.ingest(*copies(alert_for(request_with()), 2))
    assert texts(operator.get("/"), ".figures strong") == ["2", "2", "0", "0"]
    assert texts(operator.get("/campaigns"), ".state strong") == ["2 alerts"]
    assert texts(operator.get("/alerts/1"), "pre mark") == [ATTACK]
    assert "It would clear 2 stored alerts" in texts(operator.get("/alerts/1/exception"), "h2")
    for path in ("/review", "/models", "/setup", "/alerts.csv", "/alerts?sender=%00&q=%00"):
        assert operator.get(path).status_code == 200
    for path in ("/alerts/3", f"/alerts/{2**61}", "/campaigns/%00"):
        assert operator.get(path).status_code == 404


def test_no_acknowledged_alert_is_lost_to_a_kill(tmp_path, location):
    base, acknowledged = alert_for(request_with()), []
    with console(tmp_path, "--database", location) as server:

        def keep_sending():
            headers = {"Authorization": f"Bearer {server.token}"}
            with httpx.Client(headers=headers, trust_env=False, verify=False) as client:
                while True:
                    batch = copies(base, 10)
                    try:
                        client.post(
                            f"{server.url}/api/alerts", content=lines(batch)
                        ).raise_for_status()
                    except httpx.TransportError:
                        return
                    acknowledged.extend(alert.id for alert in batch)

        senders = [threading.Thread(target=keep_sending) for _ in range(3)]
        for sender in senders:
            sender.start()
        wait_for(lambda: len(acknowledged) >= 300)
        server.process.kill()
        for sender in senders:
            sender.join()
    database = Database(location)
    stored = found(database)
    assert set(acknowledged) <= set(stored)
    assert (len(stored) % 10, top(database, "route")) == (0, [("/search", len(stored))])
    database.close()
