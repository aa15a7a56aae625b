"""Text as the gate and the networks see it: one byte for each character, cut into windows."""

import numpy as np

WINDOW = 128
PAD, START, END = 0, 0x83, 0x84
OTHER, WIDE_SPACE, CURLY_QUOTE, NUL = 0x80, 0x81, 0x82, 0x85
VOCABULARY = 0x86
# Each point of interest gets at least this much text on both sides within its window.
MARGIN = 40
WIDE_SPACES = [0x85, 0xA0, 0x1680, 0x180E, *range(0x2000, 0x200C), 0x2028, 0x2029]
WIDE_SPACES += [0x202F, 0x205F, 0x3000, 0xFEFF]
CURLY_QUOTES = [*range(0x2018, 0x2020)]

_CLASS_OF = np.full(0x10000, OTHER, np.uint8)
_CLASS_OF[:0x80] = np.arange(0x80)
_CLASS_OF[WIDE_SPACES] = WIDE_SPACE
_CLASS_OF[CURLY_QUOTES] = CURLY_QUOTE
# NUL must not read as padding, and to a script every kind of space is the same.
_TO_TOKENS = bytes.maketrans(bytes([0, WIDE_SPACE, 0xB, 0xC]), bytes([NUL]) + b"   ")


def to_classes(text: str) -> bytes:
    """Syntax is ASCII, so other characters fall into a few classes.

    Offsets stay the same as in the text, and no language can look suspicious.
    """
    if text.isascii():
        return text.encode()
    points = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
    return _CLASS_OF.take(points, mode="clip").tobytes()


def window_start(point: int, length: int) -> int:
    """Where the window round `point` starts; -1 stands for the START token."""
    return max(-1, min(point - WINDOW // 2, length + 1 - WINDOW))


def cut_window(classes: bytes, start: int) -> bytes:
    body = classes[max(start, 0) : start + WINDOW].translate(_TO_TOKENS)
    tokens = (bytes([START]) if start < 0 else b"") + body + bytes([END])
    return tokens[:WINDOW].ljust(WINDOW, bytes([PAD]))
