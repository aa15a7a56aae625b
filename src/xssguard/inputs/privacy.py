"""Which fields are private: by their own name, a parent's, a sibling, their position or looks.

Readers only note how fields stood to one another, which costs little. The notes are weighed when
a field may be shown or stored. A mark hides text and never relaxes inspection, since the sender
chooses what stands beside an attack.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cache

from xssguard.inputs.fields import Field, Privacy
from xssguard.text.secrets import (
    is_password_name,
    is_private_name,
    is_web_code,
    looks_like_password,
)
from xssguard.verdict import Place, field_label

# A shorter secret would match by chance. With more of them, every text is taken to quote one.
SHORTEST_SECRET, _MOST_SECRETS = 6, 64
_TOKEN_CHARS = 128

# A value that could be another's name: `password`, `/user/password`, `New password`.
_NAME_AS_VALUE = re.compile(r"(?=.{2,128}\Z)[\w./:#@\[\]-]++(?: [\w:]++){,2}")
_SIGNING_IN = re.compile(r"log.?[io]n|sign.?(?:in|up)|authenticat|register|unlock")
_REPETITION = re.compile(r"(?i)confirm|repeat|retype|again|verif|(?:^|\W)(?:old|new|current)\W?$")
_PAIR_MEMBER = re.compile(r"(?i)(?:name|key|field|type|value)(?=[\]\d]*+$)")
_NOT_A_NAME = re.compile(r"[<>\"'`()=;#{}]")
# Encoders differ on `'()!*`, and some leave base64's padding.
_UNENCODED = re.compile(rb'[<>"`\s;#]|=[^=]')

Pair = tuple[str, str, str]  # The name, "=" if there is one, and the value.


@dataclass(slots=True, eq=False)
class Family:
    """The texts of one JSON object or array, or of one XML element and its children."""

    parent: "Family | None"
    is_positional: bool
    texts: list[str] = field(default_factory=list)


@dataclass(slots=True)
class PairList:
    """A query or form: its pairs, and each of them as it was sent."""

    place: Place
    prefix: str
    pairs: list[Pair] = field(default_factory=list)
    sent: list[bytes] = field(default_factory=list)


Note = Family | PairList


def mark_private(
    wanted: Sequence[Field],
    fields: Sequence[Field],
    notes: Sequence[Note],
    is_declared_secret: Callable[[str], bool] | None = None,
) -> list[Field]:
    """`wanted`, some of a request's `fields`, each with its `privacy`."""
    is_private, is_typed = _by_steps(is_private_name), _by_steps(is_password_name)

    def is_password(place: Place, name: str) -> bool:
        is_declared = is_declared_secret and is_declared_secret(field_label(place, name))
        return is_declared or is_typed(name)

    values = [each for each in fields if not each.in_name and not each.joined]
    described = {*described_secrets(notes), *_described_in_pairs(values)}
    passwords = [f for f in values if f.text in described or is_password(f.place, f.name)]
    sources = {_source(each) for each in passwords}
    # No server issues an attack as a token. Scanners send the same one in every field.
    secrets = {
        f.text for f in values if is_private(f.name) and not is_web_code(f.text[:_TOKEN_CHARS])
    }
    secrets.update(each.text for each in passwords)
    quotable = [s for s in secrets if len(s) >= SHORTEST_SECRET and not _is_naming(s)]
    cuts = [cut for note in notes if isinstance(note, PairList) if (cut := _cut(note, is_password))]
    if any(each.place is Place.JSON for each in passwords):
        # JSON that is labelled as a form is also read as one, which cuts it anywhere.
        cuts.append(_Cut(Place.FORM, "", set(), set()))

    def privacy(each: Field) -> Privacy:
        for cut in cuts:
            if each.place is cut.place and (piece := cut.privacy(each)):
                return piece
        if each.place is Place.COOKIE or (each.joined and _source(each) in sources):
            return Privacy.SECRET
        if each.in_name or each.place is Place.VALUE:
            return Privacy.OPEN
        is_repetition = sources and _REPETITION.search(each.name)
        if is_private(each.name) or is_repetition or each.text in secrets:
            return Privacy.SECRET
        if len(quotable) > _MOST_SECRETS or any(secret in each.text for secret in quotable):
            return Privacy.QUOTES_SECRET
        return Privacy.SECRET if looks_like_password(each.text) else Privacy.OPEN

    # Cleaning a password would change it unnoticed, so an attack in a described one is refused.
    return [
        each._replace(privacy=privacy(each), origin=None if each.text in described else each.origin)
        for each in wanted
    ]


def described_secrets(notes: Sequence[Note]) -> Iterator[str]:
    """Texts that a sibling names, as `"type": "password"` does, and the arguments of a login."""
    naming: set[Family | None] = set()
    signing_in: set[Family | None] = set()
    for family in (note for note in notes if isinstance(note, Family)):
        names = {text for text in family.texts if _NAME_AS_VALUE.fullmatch(text)}
        if private := set(filter(is_private_name, names)):
            naming.add(family)
        if family.parent in signing_in or _SIGNING_IN.search(" ".join(names).lower()):
            signing_in.add(family)
        if private or family.parent in naming or (family.is_positional and family in signing_in):
            yield from (text for text in family.texts if text not in private)


def _described_in_pairs(values: Sequence[Field]) -> Iterator[str]:
    """`fields[0][name]=password&fields[0][value]=…`, in either order."""
    members: dict[str, list[str]] = {}
    for each in values:
        if each.place in (Place.FORM, Place.QUERY) and _PAIR_MEMBER.search(each.name):
            members.setdefault(_PAIR_MEMBER.sub("", each.name), []).append(each.text)
    for texts in members.values():
        if any(map(_is_naming, texts)):
            yield from (text for text in texts if not _is_naming(text))


def _by_steps(test: Callable[[str], bool]) -> Callable[[str], bool]:
    """Thousands of fields may share a long path, so each step of it is tested once."""
    test_step = cache(test)
    test_path = cache(lambda path: any(map(test_step, path.split("."))))

    def test_name(name: str) -> bool:
        path, _, last = name.rpartition(".")
        return test_step(last) or test_path(path)

    return test_name


def _is_naming(text: str) -> bool:
    return _NAME_AS_VALUE.fullmatch(text) is not None and is_private_name(text)


def _source(each: Field) -> Place:
    """The part of the request that a field was cut from."""
    if each.place in (Place.FORM, Place.JSON, Place.XML):
        return Place.BODY
    return Place.QUERY if each.place is Place.PATH else each.place


@dataclass(slots=True)
class _Cut:
    """A password with an unencoded `&`, `;` or `#`. Nothing marks its end, so the rest is secret.

    `earlier` has the names and texts that came before it, and `later` the plain names after it.
    """

    place: Place
    prefix: str
    earlier: set[tuple[str, str]]
    later: set[str]

    def privacy(self, each: Field) -> Privacy:
        if not each.name.startswith(self.prefix) or (each.name, each.text) in self.earlier:
            return Privacy.OPEN
        if (each.name, each.name.removeprefix(self.prefix)) in self.earlier:
            return Privacy.SECRET
        is_pair = each.name in self.later and not each.in_name and not each.joined
        return Privacy.NAMED_PIECE if is_pair else Privacy.PIECE


def _cut(source: PairList, is_password: Callable[[Place, str], bool]) -> _Cut | None:
    earlier, prefix = set(), source.prefix
    for index, (name, _, value) in enumerate(source.pairs):
        if not _NOT_A_NAME.search(name):
            earlier.add((prefix + name, name))
        if is_password(source.place, prefix + name):
            rest = source.pairs[index:]
            if all(map(_is_encoded, rest, source.sent[index:])):
                return None
            later = {prefix + name for name, _, _ in rest if not _NOT_A_NAME.search(name)}
            return _Cut(source.place, prefix, earlier, later)
        earlier.add((prefix + name, value))
    return None


def _is_encoded(pair: Pair, sent: bytes) -> bool:
    name, equals, _ = pair
    is_plain = not _UNENCODED.search(sent.rstrip().replace(b"=", b"&", 1))
    return bool(equals) and is_plain and not _NOT_A_NAME.search(name)
