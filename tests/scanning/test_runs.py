"""Lines that are handed to other processes in runs read as they do in one."""

import io
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scan_helpers import log_line

from xssguard.captures import reader, streams
from xssguard.captures.formats import InputFormat
from xssguard.scanning import jobs

PIECES = [b"\n", b"\r\n", b"\r", b"a", b" " * 90, b"b" * 90, b"\xff", b"\xc3", "é".encode()]
PIECES += [b'{"a": "b"}\n', b'"', log_line().encode(), "\ufeff".encode()]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(PIECES), max_size=14).map(b"".join),
    st.integers(1, 300),
    st.integers(1, 5),
    st.sampled_from([InputFormat.AUTO, InputFormat.LINES, InputFormat.JSONL]),
)
def test_runs_of_any_length_give_the_same_records(data, length, lines, wanted):
    with (
        patch.object(streams, "MAX_LINE_CHARS", 150),
        patch.multiple(reader, RUN_CHARS=length, _RUN_LINES=lines),
    ):
        expected = [*reader.read_records(io.BytesIO(data).read1, "", wanted)]
        found = []
        for part in reader.read_in_runs(io.BytesIO(data).read1, "", wanted, None):
            found += part.records() if isinstance(part, reader.LineRun) else [part]
    assert found == expected


@pytest.mark.parametrize("ending", [b"\n", b"\r\n", b"\r"])
def test_a_batch_of_very_short_lines_holds_few(ending):
    file = io.BytesIO((b"a" + ending) * 100_000)
    runs = reader.read_in_runs(file.read1, "", InputFormat.JSONL, None)
    batches = jobs._batches(("-", run) for run in runs)
    counts = [sum(len([*run.lines()]) for _, run in batch) for batch in batches]
    assert sum(counts) == 100_000
    assert max(counts) <= 2048
