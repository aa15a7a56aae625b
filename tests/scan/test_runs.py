"""Lines that are handed to other processes in runs read as they do in one."""

import io
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st
from scanning import log_line

from xssguard.inputs.logs import reader, streams
from xssguard.inputs.logs.formats import InputFormat

PIECES = [b"\n", b"\r\n", b"\r", b"a", b" " * 90, b"b" * 90, b"\xff", b"\xc3", "é".encode()]
PIECES += [b'{"a": "b"}\n', b'"', log_line().encode(), "\ufeff".encode()]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(PIECES), max_size=14).map(b"".join),
    st.integers(1, 300),
    st.sampled_from([InputFormat.AUTO, InputFormat.LINES, InputFormat.JSONL]),
)
def test_runs_of_any_length_give_the_same_records(data, length, wanted):
    with patch.object(streams, "MAX_LINE_CHARS", 150), patch.object(reader, "RUN_CHARS", length):
        expected = [*reader.read_records(io.BytesIO(data).read1, "", wanted)]
        found = []
        for part in reader.read_in_runs(io.BytesIO(data).read1, "", wanted, None):
            found += part.records() if isinstance(part, reader.LineRun) else [part]
    assert found == expected
