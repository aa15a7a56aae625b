"""The frames of HAProxy's Stream Processing Offload Protocol, version 2.0."""

import socket
from collections.abc import Mapping
from enum import IntEnum
from typing import TypeAlias

Value: TypeAlias = bytes | int | None

_FINAL = b"\0\0\0\1"
_NULL, _BOOLEAN, _UINT32, _IPV4, _IPV6, _STRING, _BINARY = 0, 1, 3, 6, 7, 8, 9
_ADDRESSES = {_IPV4: (socket.AF_INET, 4), _IPV6: (socket.AF_INET6, 16)}
# The action, the number of its arguments, and the variable's scope, which is the transaction.
_SET_VARIABLE = bytes([1, 3, 2])


class Kind(IntEnum):
    HELLO = 1
    GOODBYE = 2
    NOTIFY = 3
    AGENT_HELLO = 101
    AGENT_GOODBYE = 102
    ACK = 103


class FrameError(Exception):
    """The bytes are no frame, or end too soon."""


class Frame:
    """Reads a frame from its start. Only the last string may go on beyond `data`."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self.position = 0
        self.kind = self._byte()
        if self._take(4) != _FINAL:
            raise FrameError("fragments are not supported")
        self._number()
        self._number()
        # An answer repeats the stream's and the frame's numbers as they came.
        self.ids = data[5 : self.position]

    def items(self) -> dict[bytes, Value]:
        items = {}
        while self.position < len(self._data):
            name = self._string()
            items[name] = self._value()
        return items

    def message(self) -> tuple[bytes, dict[bytes, Value]]:
        name = self._string()
        return name, {self._string(): self._value() for _ in range(self._byte())}

    def _value(self) -> Value:
        first = self._byte()
        kind = first & 15
        if kind in (_STRING, _BINARY):
            return self._string()
        if kind in (_NULL, _BOOLEAN):
            return first >> 4 & 1 if kind else None
        if kind < _IPV4:
            return self._number()
        if kind not in _ADDRESSES:
            raise FrameError("a value has an unknown type")
        family, size = _ADDRESSES[kind]
        return socket.inet_ntop(family, self._take(size).ljust(size, b"\0")).encode()

    def _string(self) -> bytes:
        return self._take(self._number())

    def _take(self, count: int) -> bytes:
        self.position += count
        return self._data[self.position - count : self.position]

    def _byte(self) -> int:
        if self.position >= len(self._data):
            raise FrameError("the frame ends too soon")
        self.position += 1
        return self._data[self.position - 1]

    def _number(self) -> int:
        number = self._byte()
        if number < 240:
            return number
        for shift in range(4, 64, 7):
            number += (byte := self._byte()) << shift
            if byte < 128:
                return number
        raise FrameError("a number is too long")


def write_items(kind: Kind, items: Mapping[str, str | int]) -> bytes:
    return _frame(kind, b"\0\0", b"".join(_item(*item) for item in items.items()))


def write_variables(variables: Mapping[str, str | bytes | int]) -> bytes:
    return b"".join(_SET_VARIABLE + _item(*variable) for variable in variables.items())


def write_ack(ids: bytes, actions: bytes) -> bytes:
    return _frame(Kind.ACK, ids, actions)


def write_number(number: int) -> bytes:
    if number < 240:
        return bytes([number])
    octets, number = [number & 15 | 240], number - 240 >> 4
    while number >= 128:
        octets.append(number & 127 | 128)
        number = number - 128 >> 7
    return bytes([*octets, number])


def _frame(kind: Kind, ids: bytes, payload: bytes) -> bytes:
    return b"%b%c%b%b%b" % ((5 + len(ids) + len(payload)).to_bytes(4), kind, _FINAL, ids, payload)


def _item(name: str, value: str | bytes | int) -> bytes:
    if isinstance(value, int):
        return b"%b%c%b" % (_string(name), _UINT32, write_number(value))
    return b"%b%c%b" % (_string(name), _STRING, _string(value))


def _string(text: str | bytes) -> bytes:
    data = text.encode() if isinstance(text, str) else text
    return write_number(len(data)) + data
