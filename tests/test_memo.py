import sys

import pytest

from xssguard import Guard, Request
from xssguard.limits import MIB
from xssguard.memo import Memo, Seen


def bytes_held(value, counted=None):
    counted = set() if counted is None else counted
    if id(value) in counted:
        return 0
    counted.add(id(value))
    inside = value if isinstance(value, tuple | list | set) else ()
    if isinstance(value, dict):
        inside = [*value, *value.values()]
    return sys.getsizeof(value) + sum(bytes_held(each, counted) for each in inside)


@pytest.mark.parametrize("filler", ["", "a" * 2000, "😀" * 2000], ids=["short", "long", "wide"])
def test_memories_hold_what_is_recent_in_about_their_capacity(filler):
    seen, memo = Seen(50_000), Memo(50_000)
    for number in range(3000):
        text = f"{number}{filler}"
        seen.keep([text], len(text))
        memo.keep(text, None, 2 * len(text))
        assert text in seen
        assert text in memo
        if number % 97 == 0:
            assert max(bytes_held(seen), bytes_held(memo)) < 125_000


@pytest.mark.parametrize(("headers", "length"), [(1, 4000), (40, 1)], ids=["long", "many"])
def test_distinct_requests_fill_no_memory_past_its_bound(headers, length):
    capacity = MIB // 16
    screen = (guard := Guard())._state.detector.screen
    memories = screen.harmless, screen.harmless_headers = Seen(capacity), Memo(capacity)
    for number in range(100):
        value = f"{number}" + "x" * length
        block = "".join(f"H{index}: {value}\r\n" for index in range(headers))
        raw = f'POST / HTTP/1.1\r\n{block}\r\n["{value}"]'.encode()
        assert guard.inspect(Request.parse(raw)).is_clean
        if number % 9 == 0:
            assert all(len(m) > 0 and bytes_held(m) < 2 * capacity for m in memories)
