"""A store that the first release wrote, on each database."""

import lzma
import sqlite3
from contextlib import closing

import psycopg
from consoles import alert_for, default_guard, lines, request_with, texts
from fastapi.testclient import TestClient
from support import ROOT

from xssguard.console.app import build_app
from xssguard.console.site import Site
from xssguard.console.store.database import Database
from xssguard.detect.bundle import Bundle

PASSWORD, TOKEN = "1" * 32, "2" * 32
TABLES = dict.fromkeys(("alerts", "documents", "samples", "credentials", "settings"), "1")
TABLES["tallies"] = "1, 2, 3, 4"
# The migration adds to the words, and gives the password a name.
REWRITTEN = {("alerts", "words"), ("credentials", "name")}


def connect(location):
    is_sqlite = "://" not in location
    return closing(sqlite3.connect(location) if is_sqlite else psycopg.connect(location))


def columns_of(location):
    with connect(location) as connection:
        cursors = {
            name: connection.execute(f"SELECT * FROM {name} ORDER BY {order}")
            for name, order in TABLES.items()
        }
        return {
            (name, column[0]): values
            for name, cursor in cursors.items()
            for column, values in zip(cursor.description, zip(*cursor, strict=True), strict=True)
            if (name, column[0]) not in REWRITTEN
        }


def test_it_opens_whole_and_its_password_is_the_first_admins(location, tmp_path):
    kind = "postgresql" if "://" in location else "sqlite"
    dump = lzma.decompress((ROOT / f"tests/data/released/console.{kind}.sql.xz").read_bytes())
    with connect(location) as connection:
        getattr(connection, "executescript", connection.execute)(dump.decode())
        connection.commit()
    before = columns_of(location)
    with closing(Database(location)) as database:
        assert before.items() <= columns_of(location).items()
        client = TestClient(build_app(Site(database, default_guard(), Bundle.load(), tmp_path)))
        assert "9 unreviewed alerts" in texts(
            client.post("/login", data={"password": PASSWORD}), "h2"
        )
        assert texts(client.get("/team"), ".samples strong") == ["admin"]
        assert texts(client.get("/review"), ".tabs a") == [
            "Waiting (1)",
            "Attack (1)",
            "Benign (1)",
        ]
        for words, count in {"POST /questions": 6, "web-1": 6, "203.0.113.7": 8, "été": 3}.items():
            assert texts(client.get("/alerts", params={"q": words}), "h2") == [f"{count} alerts"]
        new = lines([alert_for(request_with())])
        client.post("/api/alerts", content=new, headers={"Authorization": f"Bearer {TOKEN}"})
        assert texts(client.get("/alerts/13"), "h1") == ["Alert 13 Blocked"]
