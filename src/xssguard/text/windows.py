"""Text as the gate and the networks see it: one byte for each character, cut into windows."""

WINDOW = 128
PAD, START, END = 0, 0x83, 0x84
OTHER, WIDE_SPACE, CURLY_QUOTE, NUL = 0x80, 0x81, 0x82, 0x85
VOCABULARY = 0x86
# Each point of interest gets at least this much text on both sides within its window.
MARGIN = 40
WIDE_SPACES = [0x85, 0xA0, 0x1680, 0x180E, *range(0x2000, 0x200C), 0x2028, 0x2029]
WIDE_SPACES += [0x202F, 0x205F, 0x3000, 0xFEFF]
CURLY_QUOTES = [*range(0x2018, 0x2020)]

# In UTF-8, a character's first byte can stand for it. Two first bytes are never used.
_SPACE_BYTE, _QUOTE_BYTE = b"\xc0", b"\xc1"
_SPECIAL_BYTES = dict.fromkeys(map(chr, WIDE_SPACES), _SPACE_BYTE)
_SPECIAL_BYTES |= dict.fromkeys(map(chr, CURLY_QUOTES), _QUOTE_BYTE)
_CLASS_OF = bytes([*range(0xC0), WIDE_SPACE, CURLY_QUOTE]).ljust(256, bytes([OTHER]))
_CONTINUING = bytes(range(0x80, 0xC0))
_STEP = 64 * 1024
# NUL must not read as padding, and to a script every kind of space is the same.
_TO_TOKENS = bytes.maketrans(bytes([0, WIDE_SPACE, 0xB, 0xC]), bytes([NUL]) + b"   ")


def to_classes(text: str) -> bytes:
    """Syntax is ASCII, so other characters fall into a few classes.

    Offsets stay the same as in the text, and no language can look suspicious.
    """
    if text.isascii():
        return text.encode()
    if len(text) > _STEP:
        return b"".join(to_classes(text[at : at + _STEP]) for at in range(0, len(text), _STEP))
    data = text.encode("utf-8", "surrogatepass")
    for character, byte in _SPECIAL_BYTES.items():
        if character in text:
            data = data.replace(character.encode(), byte)
    return data.translate(_CLASS_OF, _CONTINUING)


def window_start(point: int, length: int) -> int:
    """Where the window round `point` starts; -1 stands for the START token."""
    return max(-1, min(point - WINDOW // 2, length + 1 - WINDOW))


def cut_window(classes: bytes, start: int) -> bytes:
    body = classes[max(start, 0) : start + WINDOW].translate(_TO_TOKENS)
    tokens = (bytes([START]) if start < 0 else b"") + body + bytes([END])
    return tokens[:WINDOW].ljust(WINDOW, bytes([PAD]))
