"""A piece of text that an application could read, and where it was found."""

from typing import NamedTuple

from xssguard.verdict import Gap, Place


class Field(NamedTuple):
    """`text` is what a framework hands over: the transport's one layer is already undone.

    With `in_name`, the text is a name (of a parameter, cookie, header or JSON key).
    """

    place: Place
    name: str
    text: str
    in_name: bool = False


class Extraction(NamedTuple):
    """`work` is what the fields may cost to judge: more for more text, less what was done."""

    fields: list[Field]
    gaps: list[Gap]
    work: int
