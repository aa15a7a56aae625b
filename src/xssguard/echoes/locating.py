"""Find a value in a page, however each of its marks was escaped."""

import re
from collections.abc import Iterator
from functools import lru_cache
from html.entities import html5
from typing import NamedTuple

# A long value is sought by a stretch of this length.
LONGEST = 200
_LEAD = 24
MOST_ECHOES = 64
_MOST_TRIES = 2000
_ANCHORS = 3
# No mark comes back longer than this.
_LONGEST_FORM = 24

_WORD = re.compile(r"[A-Za-z0-9]++")
_PIECE = re.compile(r"([A-Za-z0-9]++)|\r\n|.", re.DOTALL)
_TELLING = re.compile(r"""[<>"'`\\]|\$\{|\*/""")
_LETTER_ESCAPES = {"\n": "n", "\r": "r", "\t": "t"}
# What filters take out, where others escape.
_DROPPED = frozenset("<>\"'`\\")
# A sanitiser writes its own quotes round values, and may close a tag.
_ADDED = re.compile(r"""["'](?: ?/)?| ?/""")
_ADDED_BEFORE, _ADDED_AFTER = frozenset(" >"), "="


class Occurrence(NamedTuple):
    """`marks` has each character that was sent, but for letters and digits, with what came back."""

    start: int
    end: int
    marks: tuple[tuple[str, str], ...]

    @property
    def is_verbatim(self) -> bool:
        return all(sent == returned for sent, returned in self.marks)


def needle_of(text: str, start: int | None = None) -> str:
    """The stretch of a value to look for: from `start`, or round its first telling mark."""
    if len(text) <= LONGEST:
        return text.strip()
    if start is None:
        telling = _TELLING.search(text)
        start = max(telling.start() - _LEAD, 0) if telling else 0
    return text[start : start + LONGEST].strip()


def fold(page: str) -> str:
    """In lower case, since pages also change a value's case. Offsets stay as they are."""
    return page.encode("ascii", "replace").lower().decode()


def occurrences(needle: str, page: str, folded: str) -> Iterator[Occurrence]:
    words = _WORD.findall(needle)
    if not words or not all(w.lower() in folded for w in sorted(words, key=len)[-_ANCHORS:]):
        return
    pieces = [piece[0] for piece in _PIECE.finditer(needle)]
    lead = pieces[: pieces.index(words[0])]
    position, found = 0, 0
    for _ in range(_MOST_TRIES):
        if (at := folded.find(words[0].lower(), position)) < 0:
            return
        if found > MOST_ECHOES:
            break
        position = at + 1
        if rest := _follow(pieces[len(lead) :], page, folded, at):
            start, marks = _lead_in(lead, page, at)
            # One word without its marks could be any of the page's.
            is_whole = len(words) > 1 or all(returned for _, returned in (*marks, *rest[1]))
            if len(marks) == len(lead) and is_whole:
                found, position = found + 1, rest[0]
                yield Occurrence(start, rest[0], (*marks, *rest[1]))
    # Past the limits, a copy with nothing escaped is still cheap to find, and matters most.
    if (at := page.find(needle, position)) >= 0:
        same = tuple((p, p) for p in pieces if not _WORD.fullmatch(p))
        yield Occurrence(at, at + len(needle), same)


def _follow(
    pieces: list[str], page: str, folded: str, position: int
) -> tuple[int, list[tuple[str, str]]] | None:
    marks = []
    for before, piece in zip(["", *pieces], pieces, strict=False):
        is_word = piece.isascii() and piece.isalnum()
        end = _end_of(piece, is_word, page, folded, position)
        may_add = before == _ADDED_AFTER or piece in _ADDED_BEFORE
        if end is None and may_add and (added := _ADDED.match(page, position)):
            end = _end_of(piece, is_word, page, folded, added.end())
            position = position if end is None else added.end()
        if end is None and piece not in _DROPPED:
            return None
        end = position if end is None else end
        if not is_word:
            marks.append((piece, page[position:end]))
        position = end
    return position, marks


def _end_of(piece: str, is_word: bool, page: str, folded: str, position: int) -> int | None:
    if is_word:
        return position + len(piece) if folded.startswith(piece.lower(), position) else None
    match = _forms(piece).match(page, position)
    return match.end() if match else None


def _lead_in(lead: list[str], page: str, end: int) -> tuple[int, list[tuple[str, str]]]:
    """Backwards over the marks before the first word. It stops short at one that is not there."""
    marks: list[tuple[str, str]] = []
    for before, mark in reversed([*zip(["", *lead], lead, strict=False)]):
        starts = [*range(max(end - _LONGEST_FORM, 0), end)]
        if before == "\\":  # The backslash that was sent has the first two, or the only one.
            starts = [at for at in starts if page[at] != "\\" or page.endswith("\\\\", 0, at)]
        start = next((at for at in starts if _forms(mark).fullmatch(page, at, end)), None)
        if start is None and mark not in _DROPPED:
            break
        start = end if start is None else start
        marks.insert(0, (mark, page[start:end]))
        end = start
    return end, marks


@lru_cache(maxsize=1024)
def _forms(mark: str) -> re.Pattern[str]:
    """Every usual spelling. The escaped ones come first, since some start with the mark itself."""
    if mark == "\r\n":
        return re.compile(f"(?:{_forms(mark[0]).pattern})?(?:{_forms(mark[1]).pattern})", re.I)
    point, own = ord(mark), re.escape(mark)
    names = [re.escape(name) for name, text in html5.items() if text == mark and name[-1] == ";"]
    reference = "&(?:amp;)*(?:" + "|".join([*names, f"#0*{point};", f"#x0*{point:x};"]) + ")"
    units = mark.encode("utf-16-be", "surrogatepass").hex(" ", 2).split()
    forms = [
        rf"\\*{reference}" if mark != "\\" else reference,
        "".join(f"%(?:25)*{byte:02x}" for byte in mark.encode("utf-8", "surrogatepass")),
        "".join(rf"\\+u{unit}" for unit in units),
        rf"\\+(?:x{point:02x}|u\{{0*{point:x}\}}|0{{0,4}}{point:x} ?)",
    ]
    if mark in _LETTER_ESCAPES:
        forms += rf"\\+{_LETTER_ESCAPES[mark]}", r"(?:<br ?/?>)?\n" if mark == "\n" else own
    forms += rf"\\{{0,3}}{own}" if mark != "\\" else r"\\\\?", r"\+" if mark == " " else own
    # A page's charset may lack the character.
    return re.compile("|".join(forms if mark.isascii() else [*forms, "[?\ufffd]"]), re.IGNORECASE)
