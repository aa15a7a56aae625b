"""Names and values in queries and forms, and payloads that their separators cut apart."""

import re
from collections.abc import Iterable
from itertools import chain
from urllib.parse import unquote_plus

from xssguard import costs
from xssguard.inputs.charsets import decode, decoding_cost
from xssguard.inputs.collector import Collector
from xssguard.inputs.fields import Field
from xssguard.inputs.privacy import Pair, PairList
from xssguard.origins import Origin, Spelling
from xssguard.text.octets import percent_decode, to_text, without_surrogates
from xssguard.verdict import Place

ORDINARY_NAME = rb"[\w.$%\[\]-]++"

CHARSET_FIELD = "_charset_"

# What an encoder writes: plain names, and no separator or markup left as it is in a value.
_REGULAR_PAIR = rb"(?!_charset_)(?:[\w.$\[\]-]++|%5[BD])*+(?:=[\w.%+~*,:/@!$|?()\[\]{}-]*+)?"
_REGULAR_PAIRS = re.compile(rb"%s(?:&%s)*+" % (_REGULAR_PAIR, _REGULAR_PAIR))
_SEPARATORS_TO_NUL = bytes.maketrans(b"&=+", b"\0\0 ")
# Each text is an object, so a long form's are made in steps.
_STEP = 64 * 1024
_WHOLE_PAIRS = re.compile(rb"(?s).{1,%d}[^&]*+" % _STEP)
_PIECE = re.compile(rb"[^&]++")
_TEXT_PIECE = re.compile(r"[^&]++")
_AFTER_SEMICOLON = re.compile(rb";(%s)=([^;&]*+)" % ORDINARY_NAME)
# No URL or form encoder leaves markup as it is, or an `=` in a value that holds markup.
_RAW_MARKUP = re.compile(rb"[<>\"'`]")
_MARKUP = re.compile(r"[<>\"'`]")
_CODE = re.compile(r"[<>\"'`()=]")
_ODD_NAME = re.compile(r"[^\w.$\[\]@/+*,|~!?-]")
_NAME_OF_CODE = re.compile(r"[<>\"'`()}]|^#|^(?!amp;)\w++;")
_ENTITY_TAIL = re.compile(r"#|\w++;")


def defer_pairs(
    data: bytes, place: Place, out: Collector, prefix: str = "", origin: Origin | None = None
) -> bool:
    """Returns whether the pairs are so regular that they could be deferred."""
    if not out.defers or (count := data.count(b"&") + 1) > out.pairs_left:
        return False
    out.budget.spend(count * costs.CUT_TEXT + len(data) * costs.CUT_BYTE)
    texts: Iterable[str] | None = None
    if len(data) <= _STEP:
        texts = cut_pairs(data)
    elif _REGULAR_PAIRS.fullmatch(data) and b"%00" not in data:
        texts = chain.from_iterable(_unescape_all(step[0]) for step in _WHOLE_PAIRS.finditer(data))
    if texts is not None:
        out.pairs_left -= count
        out.defer(texts, lambda part: read_pairs(data, place, part, prefix, origin))
    return texts is not None


def cut_pairs(data: bytes) -> list[str] | None:
    """The names and values of pairs that are as an encoder writes them."""
    return _unescape_all(data) if _REGULAR_PAIRS.fullmatch(data) and data.find(b"%00") < 0 else None


def _unescape_all(data: bytes) -> list[str]:
    return to_text(percent_decode(data.translate(_SEPARATORS_TO_NUL))).split("\0")


def read_pairs(
    data: bytes, place: Place, out: Collector, prefix: str = "", origin: Origin | None = None
) -> None:
    """`prefix` goes before each field's name."""
    if defer_pairs(data, place, out, prefix, origin):
        return
    add = out.fields.append
    pairs: list[Pair] = []
    out.notes.append(note := PairList(place, prefix, pairs))
    unescaped = _RAW_MARKUP.search(data) is not None
    for piece in _PIECE.finditer(data):
        out.count_pair()
        raw_name, equals, raw_value = piece[0].partition(b"=")
        name, value = unescape(raw_name), unescape(raw_value)
        label = prefix + name
        add(Field(place, label, name, True))
        if equals:
            at = origin and origin.inner(piece.end() - len(raw_value), piece.end(), Spelling.FORM)
            add(Field(place, label, value, False, at))
            if name == CHARSET_FIELD and place is Place.FORM:
                out.form_charsets.append(value)
            if b"=" in raw_value and _MARKUP.search(value):
                unescaped = True
        if not name.isidentifier() and _ODD_NAME.search(name):
            unescaped = unescaped or is_code(name)
            if equals:
                add(Field(place, label, f"{name}={value}"))
        pairs.append((name, "=" if equals else "", value))
        note.sent.append(piece[0])
    if unescaped:
        rejoin(pairs, "&", place, out, prefix)
    if b";" in data:
        read_after_semicolons(data, place, out, prefix)


def read_after_semicolons(data: bytes, place: Place, out: Collector, prefix: str = "") -> None:
    """Path parameters, and the pairs of frameworks that also split a query at `;`."""
    for match in _AFTER_SEMICOLON.finditer(data):
        out.add_extra(Field(place, prefix + unescape(match[1]), unescape(match[2])))


def read_pairs_in_charset(
    data: bytes, codec: str, place: Place, out: Collector, since: int = 0
) -> None:
    """What a declared charset adds to `read_pairs`, whose fields start at the index `since`."""
    out.budget.spend((len(out.fields) - since) * costs.RECALLED_FIELD)
    seen = {(field.name, field.text) for field in out.fields[since:] if field.place is place}

    def add(name: str, value: str) -> None:
        out.count_extra()
        out.budget.spend(costs.RECODED_PAIR + decoding_cost(name + value))
        for text, in_name in ((name, True), (value, False)):
            if (name, text) not in seen:
                seen.add((name, text))
                out.fields.append(Field(place, name, text, in_name))

    def unquote(text: str) -> str:
        # The standard library decodes each stretch of ASCII by itself.
        cost = costs.RECODED_ESCAPE if text.isascii() else costs.RECODED_ESCAPE_AMONG_OTHER_TEXT
        out.budget.spend(text.count("%") * cost)
        try:
            return without_surrogates(unquote_plus(text, codec))
        except (UnicodeError, RuntimeError):
            return text

    # Django decodes before it splits, or falls back on Latin-1. Servlets split first.
    as_sent = data.decode("latin-1")
    texts = dict.fromkeys((decode(data, codec), as_sent))
    for text in texts:
        out.budget.spend(decoding_cost(text))
        for match in _TEXT_PIECE.finditer(text):
            # Where the charset leaves ASCII alone, both ways of splitting it agree.
            if len(texts) > 1 or not match[0].isascii():
                name, _, value = match[0].partition("=")
                add(unquote(name), unquote(value))
    for piece in map(re.Match.group, _PIECE.finditer(data)):
        if len(texts) == 1 and b"%" not in piece and piece.isascii():
            continue  # The charset makes no difference to it.
        raw_name, _, raw_value = piece.replace(b"+", b" ").partition(b"=")
        add(decode(percent_decode(raw_name), codec), decode(percent_decode(raw_value), codec))


def unescape(data: bytes) -> str:
    return to_text(percent_decode(data.replace(b"+", b" ")))


def is_code(name: str) -> bool:
    """Whether this is less a name than the rest of a payload or of a character reference."""
    return _NAME_OF_CODE.search(name) is not None


def rejoin(
    pairs: list[Pair], separator: str, place: Place, out: Collector, prefix: str = ""
) -> None:
    """Add the stretch of pairs that holds markup as one field: pages echo a query whole.

    It is named after the pair in which it starts, so that field's policy applies to it.
    """
    first = last = None
    for index, (name, _, value) in enumerate(pairs):
        name_is_code = is_code(name)
        if first is None and (name_is_code or _MARKUP.search(value)):
            continues = name_is_code and (_ENTITY_TAIL.match(name) or not _MARKUP.search(name))
            first = index - 1 if continues and index else index
        if name_is_code or _CODE.search(value) or _ODD_NAME.search(name):
            last = index
    if first is None or last is None or first >= last:
        return
    name, equals, value = pairs[first]
    start = value if equals and not _ODD_NAME.search(name) else name + equals + value
    text = separator.join([start, *map("".join, pairs[first + 1 : last + 1])])
    out.fields.append(Field(place, prefix + name, text, joined=True))
