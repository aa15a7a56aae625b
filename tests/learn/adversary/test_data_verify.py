import pytest
import typer
from support import need_program
from typer.testing import CliRunner

from xssguard.cli.data_verify import command
from xssguard.errors import InputError
from xssguard.learn.data.files import read_rows, write_rows
from xssguard.records.rows import Row

CONFIRMED = [
    Row(label=1, text="%3Cb onclick=f()%3E", source="mine"),
    Row(label=1, raw=b"GET /?q=%22-f()-%22 HTTP/1.1\r\nHost: a.example\r\n\r\n", source="mine"),
    Row(label=0, text="total(3)", source="mine"),
]
UNCONFIRMED = [
    Row(label=1, text="<b onclik=f()>", source="mine"),
    Row(label=0, text="<b onclick=f()>", source="mine"),
]


def run(*arguments):
    app = typer.Typer()
    app.command()(command)
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_counts_what_ran_and_writes_what_the_browser_confirms(tmp_path, monkeypatch):
    need_program("chromium")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    write_rows(tmp_path / "in.jsonl", CONFIRMED + UNCONFIRMED)
    result = run(tmp_path / "in.jsonl", "--out", tmp_path / "out.jsonl")
    assert [line.split() for line in result.stdout.splitlines()[1:]] == [
        ["mine", "benign", "1", "1", "0"],
        ["mine", "xss", "2", "1", "0"],
    ]
    assert list(read_rows(tmp_path / "out.jsonl")) == CONFIRMED


def test_refuses_to_overwrite_its_input(tmp_path):
    write_rows(tmp_path / "in.jsonl", CONFIRMED)
    with pytest.raises(InputError, match="one of the inputs"):
        run(tmp_path / "in.jsonl", "--out", tmp_path / "in.jsonl")
