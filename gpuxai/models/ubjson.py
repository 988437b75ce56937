"""Reads the Universal Binary JSON that XGBoost writes. Its arrays of numbers become NumPy's, without a copy."""

import struct
from typing import Any

import numpy as np

NUMBERS = {ord(mark): struct.Struct(f">{kind}") for mark, kind in zip("iUIlLdD", "bBhiqfd", strict=True)}
CONSTANTS = {ord("T"): True, ord("F"): False, ord("Z"): None}
OBJECT, OBJECT_END, STRING, TYPED = b"{}S$"
COUNT = struct.Struct(">xq")
"""XGBoost writes every length as an int64, and gives every array one."""
UNSIGNED_TYPES = 12, 14, 16
"""The format has no uint16, uint32 or uint64. XGBoost writes such categories as signed "values", with this "type"."""


def loads(content: bytes | bytearray) -> Any:
    return _value(content, 0)[0]


def _text(content: bytes | bytearray, at: int) -> tuple[str, int]:
    end = at + COUNT.size + COUNT.unpack_from(content, at)[0]
    return content[at + COUNT.size : end].decode(), end


def _value(content: bytes | bytearray, at: int) -> tuple[Any, int]:
    """The value that starts there, and where the next does."""
    mark, at = content[at], at + 1
    if mark in NUMBERS:
        return NUMBERS[mark].unpack_from(content, at)[0], at + NUMBERS[mark].size
    if mark in CONSTANTS:
        return CONSTANTS[mark], at
    if mark == STRING:
        return _text(content, at)
    if mark == OBJECT:
        members = {}
        while content[at] != OBJECT_END:
            key, at = _text(content, at)
            members[key], at = _value(content, at)
        if isinstance(values := members.get("values"), np.ndarray) and members.get("type") in UNSIGNED_TYPES:
            members["values"] = values.view(f">u{values.itemsize}")
        return members, at + 1
    if content[at] == TYPED:
        first = at + 3 + COUNT.size
        array = np.frombuffer(content, NUMBERS[content[at + 1]].format, COUNT.unpack_from(content, at + 3)[0], first)
        return array, first + array.nbytes
    items, at = [None] * COUNT.unpack_from(content, at + 1)[0], at + 1 + COUNT.size
    for place in range(len(items)):
        items[place], at = _value(content, at)
    return items, at
