import gzip
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from xssguard.errors import InputError
from xssguard.learn.data.files import read_rows, write_rows
from xssguard.records.rows import Row
from xssguard.verdict import Context

ATTACK = '"><img src=x onerror=alert(1,2);>'
QUOTED = '"""><img src=x onerror=alert(1,2);>"'
ROWS = [
    Row(label=1, text=ATTACK, source="a", group="tags", context=Context.ATTRIBUTE),
    Row(label=0, text="half a pair \ud83d, \u2028 and 中文\r\n", kind="text", source="a"),
    Row(label=0, raw=b"GET /\xff HTTP/1.1\r\n\r\n", kind="request", source="b", doubtful=True),
    Row(label=0, raw="GET /é HTTP/1.1\r\n\r\n".encode(), kind="request", source="b"),
    Row(label=0, text="", source="b"),
]


@pytest.fixture
def read(tmp_path):
    def read(name, content, label=None):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(read_rows(path, label))

    return read


def pairs(rows):
    return [(row.text, row.label) for row in rows]


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.jsonl.gz"])
def test_rows_survive_a_round_trip(tmp_path, name):
    assert write_rows(tmp_path / name, ROWS) == 5
    assert list(read_rows(tmp_path / name)) == ROWS


@given(text=st.text(), raw=st.binary())
def test_any_content_survives(tmp_path_factory, text, raw):
    path = tmp_path_factory.getbasetemp() / "any.jsonl"
    rows = [Row(label=0, text=text, source="a"), Row(label=1, raw=raw, source="a")]
    write_rows(path, rows)
    assert list(read_rows(path)) == rows


def test_written_bytes_hold_no_name_or_time(tmp_path):
    write_rows(tmp_path / "a.jsonl.gz", ROWS)
    write_rows(tmp_path / "b.jsonl.gz", ROWS)
    packed = (tmp_path / "a.jsonl.gz").read_bytes()
    assert packed == (tmp_path / "b.jsonl.gz").read_bytes()
    assert packed[4:8] == bytes(4)
    last = json.loads(gzip.decompress(packed).splitlines()[-1])
    assert last == {"text": "", "label": 0, "kind": "value", "source": "b", "format": 1}


def test_a_failed_write_keeps_the_old_file(tmp_path):
    def failing():
        yield ROWS[0]
        raise InputError("bad row")

    path = tmp_path / "rows.jsonl"
    write_rows(path, ROWS)
    with pytest.raises(InputError, match="bad row"):
        write_rows(path, failing())
    assert list(read_rows(path)) == ROWS
    assert list(tmp_path.iterdir()) == [path]


def test_json_lines_are_not_written_under_another_formats_name(tmp_path):
    with pytest.raises(InputError, match=r"Name a \.jsonl"):
        write_rows(tmp_path / "rows.csv", ROWS)


def test_corpus_rows_take_the_files_name_as_their_source(read):
    content = b'{"text":"a=1","label":0,"kind":"query"}\n\n{"raw_b64":"/w==","label":1,"rule":9}\n'
    assert read("site.v2.jsonl.gz", gzip.compress(content)) == [
        Row(label=0, text="a=1", kind="query", source="site.v2"),
        Row(label=1, raw=b"\xff", kind="request", source="site.v2"),
    ]


@pytest.mark.parametrize(
    "content",
    [
        f",Sentence,Label\n0,{QUOTED},1\n1, 5 < 6,0\n",
        f'"payload","length","attack_type","label"\n{QUOTED},9,xss,anom\n 5 < 6,6,norm,norm\n',
        f"\ufeffTEXT; Label \r\n{QUOTED};1.0\r\n\r\n;\r\n 5 < 6;0.0\r\n",
        f"My samples,\n\nclass,payload\nXSS,{QUOTED}\nBenign, 5 < 6",
        f"text\tlabel\n{QUOTED}\tTRUE\n 5 < 6\tFALSE\n",
    ],
)
def test_tables_as_published_and_saved(read, content):
    assert pairs(read("set.csv", content)) == [(ATTACK, 1), (" 5 < 6", 0)]


def test_other_attacks_are_neither_xss_nor_benign(read):
    content = "payload,attack_type,label\n1 or 1=1,sqli,anom\n../a,path-traversal,anom\n"
    assert [(row.label, row.doubtful) for row in read("set.csv", content)] == [(0, True)] * 2


@pytest.mark.parametrize(
    ("name", "head"), [("list.txt", "\ufeff"), ("list.csv", ""), ("list.csv", "param\n")]
)
def test_lists_keep_their_commas_and_quotes(read, name, head):
    values = [ATTACK, "<b>a,b;c</b>", "x=1\x0c2"]
    rows = read(name, head + "\r\n\r\n".join(values), label=1)
    assert pairs(rows) == [(value, 1) for value in values]


def test_a_rows_own_label_beats_the_files(read):
    assert pairs(read("a.csv", "text,label\na,0\nb,\n", label=1)) == [("a", 0), ("b", 1)]


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", "text,label\nfine,0\nprivate,private\n", "line 3: the label is unclear"),
        ("a.csv", "text,label\nprivate,-1\n", "line 2: the label is unclear"),
        ("a.csv", "text,label\nprivate,\n", "line 2: the row has no label"),
        ("a.csv", "text,label\nprivate,anom\n", "line 2: an anomaly need not be XSS"),
        ("a.csv", "text,attack_type,label\nprivate,xss,norm\n", "line 2: the label says benign"),
        ("a.csv", "text,label\nprivate(0,1,0\n", "line 2: the row has more cells"),
        ("a.csv", 'text,label\n"private"x,1\n', "line 2: the quoting is broken"),
        ("a.csv", "comment,label\nprivate,1\n", "no column of values"),
        ("a.csv", "text,label,Label\nprivate,1,0\n", "two columns named label"),
        ("a.csv", "<private>,1\n<b>,0\n", "no header row"),
        ("a.csv", "<private>\ntext\n<b>\n", "line 2 looks like a header"),
        ("a.csv", "text,label\né,0\n".encode("cp1252"), "not UTF-8"),
        ("a.txt", "private\n", "Give --label"),
        ("a.jsonl", '{"text":"a","label":0}\n{"text":"private', "line 2: expected one whole"),
        ("a.jsonl", "[" * 100_000, "line 1: expected one whole"),
        ("a.jsonl", '{"text":"private","label":2}', "line 1: the label is unclear"),
        ("a.jsonl", '{"text":7,"label":0}', '"text" must be a string'),
        ("a.jsonl", '{"label":0}', "exactly one of"),
        ("a.jsonl", '{"raw_b64":"private!","label":0}', "not base64"),
        ("a.jsonl", '{"text":"a","label":0,"doubtful":"false"}', "true or false"),
        ("a.jsonl", '{"text":"a","label":0,"context":"private"}', '"context" must be one of'),
        ("a.jsonl", '{"format":2}', "format 2, but this release reads up to 1"),
        ("a.jsonl.gz", gzip.compress(b'{"text":"a","label":0}\n', mtime=0)[:-6], "cut short"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_bad_files_name_the_cause_and_quote_nothing(read, name, content, message):
    with pytest.raises(InputError, match=message) as caught:
        read(name, content)
    assert "private" not in str(caught.value).partition(name)[2]
    assert name in str(caught.value)
