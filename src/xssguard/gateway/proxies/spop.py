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
_TOO_SHORT = "the frame ends too soon"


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
    """The start of a frame of `size` bytes. Only its last string may go on beyond `data`."""

    def __init__(self, data: bytes, size: int = 0) -> None:
        self._data = data
        self.size = size or len(data)
        self.missing = self.size - len(data)
        try:
            _, start = _read_number(data, _read_number(data, 5)[1])
        except IndexError:
            raise FrameError(_TOO_SHORT) from None
        if data[1:5] != _FINAL:
            raise FrameError("fragments are not supported")
        # An answer repeats the stream's and the frame's numbers as they came.
        self.kind, self.ids, self.position = data[0], data[5:start], start

    def items(self) -> dict[bytes, Value]:
        items: dict[bytes, Value] = {}
        while self.position < len(self._data):
            items |= self._read_items(self.position, 1)
        return items

    def message(self) -> tuple[bytes, dict[bytes, Value]]:
        data = self._data
        try:
            size, at = _read_number(data, self.position)
            return data[at : at + size], self._read_items(at + size + 1, data[at + size])
        except IndexError:
            raise FrameError(_TOO_SHORT) from None

    def _read_items(self, at: int, count: int) -> dict[bytes, Value]:
        data = self._data
        items: dict[bytes, Value] = {}
        try:
            for _ in range(count):
                size, at = _read_number(data, at)
                name = data[at : at + size]
                items[name], at = _read_value(data, at + size)
        except IndexError:
            raise FrameError(_TOO_SHORT) from None
        self.position = at
        return items


def _read_value(data: bytes, at: int) -> tuple[Value, int]:
    kind = data[at] & 15
    if kind in (_STRING, _BINARY):
        size, at = _read_number(data, at + 1)
        return data[at : at + size], at + size
    if kind in (_NULL, _BOOLEAN):
        return data[at] >> 4 & 1 if kind else None, at + 1
    if kind < _IPV4:
        return _read_number(data, at + 1)
    if kind not in _ADDRESSES:
        raise FrameError("a value has an unknown type")
    family, size = _ADDRESSES[kind]
    end = at + 1 + size
    return socket.inet_ntop(family, data[at + 1 : end].ljust(size, b"\0")).encode(), end


def _read_number(data: bytes, at: int) -> tuple[int, int]:
    number = data[at]
    if number < 240:
        return number, at + 1
    for shift in range(4, 64, 7):
        at += 1
        number += data[at] << shift
        if data[at] < 128:
            return number, at + 1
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
