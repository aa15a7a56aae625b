"""Patterns in which `*` stands for any text."""


class Wildcard:
    __slots__ = ("_parts",)

    def __init__(self, pattern: str) -> None:
        self._parts = pattern.split("*")

    @property
    def specificity(self) -> tuple[bool, int]:
        return len(self._parts) == 1, sum(map(len, self._parts))

    def matches(self, text: str) -> bool:
        # No regular expression: the sender writes the text, and `.*` backtracks.
        if len(self._parts) == 1:
            return text == self._parts[0]
        first, *middle, last = self._parts
        if not text.startswith(first):
            return False
        position = len(first)
        for part in middle:
            position = text.find(part, position)
            if position < 0:
                return False
            position += len(part)
        return text.endswith(last, position)
