"""A window as the word networks see it: lower-cased, with links and numbers folded, in words."""

import re

from xssguard.text.windows import CURLY_QUOTE, END, NUL, OTHER, PAD, START, cut_window, to_classes

# Raise this when the same window would give other words.
WORDS_VERSION = 1
LINK = "http://u"
# Words are lower-case, so no text can spell this or a mark.
ANY_NAME = "NAME"
_MARKS = {
    chr(START): "START",
    chr(END): "END",
    chr(OTHER): "TEXT",
    chr(CURLY_QUOTE): "QUOTE",
    **dict.fromkeys(map(chr, (NUL, 0x7F, *range(0x20))), "CONTROL"),
}
_WORD = re.compile(
    # A link ends before `name=` or `name(`: `<img http://a/onerror=...>` has a real handler.
    r"(https?://(?:[\w.~@-]++(?![=(])|/|:\d++)*+)"
    r"|(</?[a-z]\w*+|\"\w++\"|'\w++'|\.?\w++(?:\s*+[=(]|:)?)"
    r"|(%[0-9a-f]{2}|\x80++|\S)",
    re.ASCII,
)
_NAME = re.compile(r"[a-z0-9_]+")
_NUMBER = re.compile(r"[0-9]+")


def split_window(window: bytes) -> list[str]:
    """Tags, parameter names, calls, quoted names, links and single marks; at least one word."""
    text = window.rstrip(bytes([PAD])).lower().decode("latin-1")
    return [
        LINK if link else fold_name(named) if named else _MARKS.get(mark[0], mark)
        for link, named, mark in _WORD.findall(text)
    ] or ["SPACE"]


def split_text(text: str) -> list[str]:
    """The words of a short text, with no mark for its start or end."""
    return [word for word in split_window(cut_window(to_classes(text), 0)) if word != "END"]


def fold_name(word: str) -> str:
    return _NUMBER.sub("0", "".join(word.split()))


def shape(word: str) -> str:
    """What is still known of an unfamiliar word: `<blink` is `<NAME`, and `foo(` is `NAME(`."""
    return _NAME.sub(ANY_NAME, word)
