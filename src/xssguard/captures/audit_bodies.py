"""A request's body as ModSecurity logs it, in its native format or as JSON."""

from collections.abc import Iterable

from xssguard.captures.named import Leaf
from xssguard.inputs.request import Request

CUT_SHORT = "the log holds only the start of its body"
FORM = "application/x-www-form-urlencoded"
_CHUNKS, _REDUCED = ("request", "body"), ("request", "fake_body")


def declared_length(request: Request) -> int:
    text = request.header("content-length") or ""
    return int(text) if text.isdecimal() and len(text) < 20 else 0


def is_cut_short(request: Request) -> bool:
    """As past ModSecurity's size limit, or in JSON, where a body ends at its first NUL."""
    body = bytes(request.body)
    # A line's end may have lost its CR, and U+FFFD may stand for one byte.
    sent = len(body) + body.count(b"\n") - 2 * body.count("\ufffd".encode())
    return bool(body) and sent < declared_length(request)


def is_about_body(header: str) -> bool:
    return header.lower() in ("content-type", "content-length")


def with_whole_body(leaves: Iterable[Leaf]) -> list[Leaf]:
    """Version 2 lists a body's chunks, or gives a multipart one, less its files, as a form."""
    rest, chunks, is_reduced = [], [], False
    for leaf in leaves:
        if leaf.path[:2] in (_CHUNKS, _REDUCED):
            chunks.append(leaf.text)
            is_reduced |= leaf.path == _REDUCED
        else:
            rest.append(leaf)
    if is_reduced:
        headers = ("request", "headers")
        rest = [x for x in rest if x.path[:2] != headers or not is_about_body(str(x.path[-1]))]
        rest.append(Leaf((*headers, "Content-Type"), FORM))
    return [*rest, Leaf(_CHUNKS, "".join(chunks))] if chunks else rest
