"""However a file is cut up and shared out, its results are those of reading it in one go."""

import gc
import gzip
import io
import json
import pickle
import zipfile
import zlib
from collections import Counter
from concurrent.futures import Future
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scan_helpers import ATTACK, ENCODED, log_line

from xssguard import Guard
from xssguard.captures import runs, streams
from xssguard.captures.formats import InputFormat
from xssguard.captures.reader import Reading, read_in_runs, read_records, records_of
from xssguard.scanning import jobs, spreading, tasks
from xssguard.scanning.files import find_files
from xssguard.scanning.judging import Scan
from xssguard.scanning.packing import pack_guard
from xssguard.scanning.workers import Workers
from xssguard.tuning.judging import Judging
from xssguard.tuning.reading import Judged

HIT = log_line(f"/?q={ENCODED}")


class Inline:
    """A pool that runs each task as it comes."""

    workers = 1

    def __init__(self, work, guard=None, before=lambda task: None):
        self.work, self.guard, self.before, self.tasks = work, guard, before, []

    def can_open(self, file):
        return True

    def submit(self, task):
        self.before(task)
        self.tasks.append(task)
        future = Future()
        future.set_result(task.run(self.work, self.guard))
        return future


class Parse(Scan):
    def do(self, guard, name, parts):
        return [record for part in parts for record in records_of(part)]

    def moved(self, record, lines):
        record.line += lines * bool(record.line)
        return record


def spread(path, work, step, guard=None, **options):
    pool = Inline(work, guard, **options)
    with patch.multiple(spreading, LEAST_PIECE=step, MOST_PIECE=step):
        spreader = spreading.Spreader(find_files([str(path)]), work, guard, pool)
        return [*spreader.results()], pool.tasks


def entry(name, *sections):
    return "".join(f"--{name * 8}-{letter}--\n{text}" for letter, text in sections).encode()


ANY = [b"\n", b"\r\n", b"\r", b"a", b" " * 90, b"b" * 900, b"\xff", b"\xc3", "é\ufeff".encode()]
HEAD = ("B", "GET /a HTTP/1.1\nHost: a\n\n")
FILES = {
    "auto": (b"", [b'{"a": "b"}\n', b'"', log_line().encode(), b"word\n"]),
    "w3c": (
        b"\xef\xbb\xbf#Version: 1\n",
        [b"#Fields: c-ip cs-uri\n", b"#Fields: cs-uri c-ip\n", b"192.0.2.1 /a\n", b"/b ::1\n"],
    ),
    "csv": (
        b"Title\nurl;comment\n" + b"/;a\n" * 96,
        [b"/a;b\n", b'/a;"one\n/b;two\nthree"\n', b'"', b'/c;"x""y"\n', b";\n", b"/a;b;c\n"],
    ),
    "modsecurity": (
        b"",
        [
            entry("a", ("A", ""), HEAD, ("Z", "\n")),
            entry("b", HEAD, ("C", "x=")),
            entry("b", ("Z", "")),
            entry("c", ("Z", "")),
            entry("c", ("E", "page\n")),
            log_line().encode(),
        ],
    ),
}


@pytest.mark.parametrize("wanted", FILES)
@settings(max_examples=60, deadline=None, derandomize=True)
@given(data=st.data(), step=st.integers(8, 200), run=st.integers(8, 300), most=st.integers(1, 99))
def test_pieces_of_any_size_give_the_same_records(tmp_path_factory, wanted, data, step, run, most):
    start, parts = FILES[wanted]
    rest = data.draw(st.lists(st.sampled_from(parts * 3 + ANY), min_size=4, max_size=25))
    path = tmp_path_factory.getbasetemp() / "pieces"
    path.write_bytes(content := start + b"".join(rest))
    with patch.object(streams, "MAX_LINE_CHARS", 150):
        expected = [*read_records(io.BytesIO(content).read1, "", InputFormat(wanted))]
        with (
            patch.multiple(runs, RUN_BYTES=run, _RUN_LINES=3),
            patch.object(tasks, "MOST_RESULTS", most),
        ):
            assert spread(path, Parse(Reading(InputFormat(wanted))), step)[0] == expected


@pytest.mark.parametrize("wanted", FILES)
def test_a_regular_file_is_read_once_by_the_workers(tmp_path, wanted):
    start, parts = FILES[wanted]
    rows = {"auto": parts[2] * 40, "w3c": parts[0] + parts[2] * 400}.get(wanted, parts[0] * 200)
    (tmp_path / "a").write_bytes(start + rows)
    _, done = spread(tmp_path, Parse(Reading(InputFormat.AUTO)), 600)
    assert all(isinstance(task, tasks.PieceOfFile) for task in done)
    assert len(done) == -(-len(start + rows) // 600) > 2


def test_only_the_last_files_pieces_shrink_towards_its_end(tmp_path):
    for name in "ab":
        (tmp_path / name).write_text(log_line() * 100)
    pool = Inline(work := Parse(Reading()))
    with patch.multiple(spreading, LEAST_PIECE=200, MOST_PIECE=1600):
        found = [*spreading.Spreader(find_files([str(tmp_path)]), work, None, pool).results()]
    assert [record.line for record in found] == [*range(1, 101)] * 2
    sizes = [task.piece.end - task.piece.start.offset for task in pool.tasks]
    assert sizes[:5] == [1600] * 5
    assert max(sizes[-2:]) == 200


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda path: path.write_text(log_line() * 12), "became shorter"),
        (lambda path: (path.rename(path.with_name("b")), path.write_text(HIT * 99)), "replaced"),
    ],
)
def test_a_file_that_is_rotated_meanwhile_is_not_called_read(tmp_path, change, cause):
    (path := tmp_path / "a").write_text(log_line() * 50)

    def rotate(task):
        if task.piece.start.offset == 1000:
            change(path)

    (*read, fault), _ = spread(path, Parse(Reading()), 500, before=rotate)
    assert [record.line for record in read] == [*range(1, len(read) + 1)]
    assert (fault.line, cause in fault.unread) == (0, True)


def test_a_packed_file_with_too_many_results_for_one_task_is_sent_in_batches(tmp_path):
    (tmp_path / "a.gz").write_bytes(gzip.compress(log_line().encode() * 30))
    with patch.object(tasks, "MOST_RESULTS", 10):
        found, done = spread(tmp_path, Parse(Reading()), 8000)
    assert [record.line for record in found] == [*range(1, 31)]
    assert [*map(type, done)] == [tasks.WholeFile, tasks.Batch]


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_a_batch_of_very_short_lines_holds_few(ending):
    source = streams.Source(io.BytesIO((b"a" + ending) * 100_000).read1)
    batches = tasks.in_batches(read_in_runs(source, "", Reading(InputFormat.JSONL)))
    counts = [sum(run.data.count(b"a") for run in batch) for batch in batches]
    assert sum(counts) == 100_000
    assert max(counts) <= 4096


def test_each_file_of_an_archive_is_read_under_its_own_name(tmp_path, guard):
    with zipfile.ZipFile(tmp_path / "a.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("old/access.log.gz", gzip.compress((log_line() + HIT).encode()))
        archive.writestr("notes.jsonl", json.dumps({"text": ATTACK}).encode("utf-16"))
    with zipfile.ZipFile(tmp_path / "b.xlsx", "w") as archive:
        archive.writestr("[Content_Types].xml", "<Types/>")
    (tmp_path / "c.zip").write_bytes((tmp_path / "a.zip").read_bytes()[:-30])
    found, _ = spread(tmp_path, Scan(Reading()), 10**6, guard)
    assert [
        (each.file.removeprefix(f"{tmp_path}/"), each.line, each.unread)
        for each in found
        if each.findings or each.unread
    ] == [
        ("a.zip/notes.jsonl", 1, None),
        ("a.zip/old/access.log.gz", 2, None),
        ("b.xlsx", 0, "it is a workbook or a document; save it as CSV UTF-8"),
        ("c.zip", 0, "the zip archive is damaged or cut short"),
    ]


@pytest.mark.parametrize("forks", [True, False])
def test_processes_return_clean_lines_as_a_count(monkeypatch, tmp_path, guard, forks):
    monkeypatch.setattr(jobs, "_FORKS", forks)
    (tmp_path / "a").write_text(log_line() * 40 + HIT + log_line() * 2)
    with Workers(jobs=2).spread(find_files([str(tmp_path)]), Scan(Reading()), guard) as spreader:
        found = Counter((o.line, o.records, len(o.findings)) for o in spreader.results())
    assert found == {(0, 42, 0): 1, (41, 1, 1): 1}


def test_the_workers_examine_requests_for_tune(tmp_path, guard):
    (tmp_path / "a").write_text((log_line() * 9 + HIT) * 3)
    found, _ = spread(tmp_path, Judging(), 500, guard)
    judged = [item for item in found if isinstance(item, Judged)]
    lines = [(each.sample.position.line, each.case.position.line) for each in judged]
    assert lines == [(10, 10), (20, 20), (30, 30)]
    # Python's own hash differs between workers, so one payload would count as several.
    assert {each.case.needs[0].wording for each in judged} == {zlib.crc32(b"svgonloadalert")}


def test_a_packed_guard_carries_no_credential(tmp_path):
    hook = "https://hooks.example/tulip"
    (tmp_path / "a.toml").write_text(f'version = 1\nalerts.webhooks = [{{ url = "{hook}" }}]\n')
    packed = pack_guard(Guard(tmp_path / "a.toml"), None)
    assert b"tulip" not in pickle.dumps(packed)
    assert packed.unpack().check(ATTACK).is_attack


def test_an_unpacked_guards_files_last_as_long_as_it_does(tmp_path, guard):
    unpacked = pack_guard(guard, None).unpack(str(tmp_path))
    assert unpacked.config.model.path.is_relative_to(tmp_path)
    assert Guard(unpacked.config).model_id == guard.model_id
    del unpacked
    gc.collect()
    assert not any(tmp_path.iterdir())
