"""A piece of text that an application could read, and where it was found."""

from enum import IntEnum
from typing import NamedTuple

from xssguard.origins import Origin
from xssguard.text.secrets import is_secret_name
from xssguard.verdict import Gap, Place, field_label


class Privacy(IntEnum):
    """Why a field's text may not be shown. A `PIECE` may be part of a password, name and all.

    A `NAMED_PIECE` stands among those but looks like a real pair, so a working attack in it shows.
    """

    OPEN = 0
    QUOTES_SECRET = 1
    SECRET = 2
    NAMED_PIECE = 3
    PIECE = 4


class Field(NamedTuple):
    """`text` is what a framework hands over: the transport's one layer is already undone.

    With `in_name`, the text is a name (of a parameter, cookie, header or JSON key). A field has an
    `origin` if it is one value that stands in the request as it was sent. A `joined` field holds
    the text of other fields too, as a whole body or Referer does. One that `needs_proof` may look
    like code by chance, and counts only on conclusive evidence. `mark_private` sets `privacy`.
    """

    place: Place
    name: str
    text: str
    in_name: bool = False
    origin: Origin | None = None
    joined: bool = False
    privacy: Privacy = Privacy.OPEN
    needs_proof: bool = False

    @property
    def label(self) -> str:
        return field_label(self.place, self.name)

    @property
    def has_secret_name(self) -> bool:
        return not self.in_name and is_secret_name(self.name)


class Extraction(NamedTuple):
    """`work` is what the fields may cost to judge: more for more text, less what was done."""

    fields: list[Field]
    gaps: list[Gap]
    work: int
