"""Reads FlatBuffer tables, checking every offset.

The accessors that flatc generates for Python check nothing and are too slow for a model's thousands of tables.
"""

from __future__ import annotations

import struct
from typing import Any

from nnshim.errors import InvalidError

# Tables may share their children, so a small file can describe an enormous tree. No real one comes near this.
_MAX_READS_PER_BYTE = 16
_MAX_NAME_BYTES = 1024  # a name is copied into every operation and message that it labels
_MAX_FIELDS = 16  # no later one is read

EMPTY = memoryview(b"")

_SCALARS = {code: struct.Struct("<" + code) for code in "?bBiIqQf"}


class FlatBuffer:
    """A file's bytes, and how many more may be read from them."""

    def __init__(self, data: memoryview) -> None:
        self.data = data
        self.size = len(data)
        # The format aligns tables, offsets and vectors to four bytes, and indexing is quicker than unpacking.
        whole_words = data[: self.size - self.size % 4]
        self.unsigned, self.signed = whole_words.cast("I"), whole_words.cast("i")
        self.layouts: dict[int, tuple[int, ...]] = {}
        self.allowance = _MAX_READS_PER_BYTE * self.size

    def root(self) -> Table:
        return Table(self, self.view(0, 4).cast("I")[0])

    def overrun(self, start: int, size: int) -> InvalidError:
        return InvalidError(
            f"the file is cut short or damaged: it has {self.size} bytes, and refers to {size} at offset {start}"
        )

    def view(self, start: int, size: int) -> memoryview:
        if not 0 <= start <= self.size - size:
            raise self.overrun(start, size)
        return self.data[start : start + size]

    def read_layout(self, vtable: int) -> tuple[int, ...]:
        """The offset of each field in the tables that use this vtable; 0 for one that is absent."""
        size = self.view(vtable, 2).cast("H")[0]
        offsets = tuple(self.view(vtable, size - size % 2).cast("H")[2 : 2 + _MAX_FIELDS])
        layout = self.layouts[vtable] = offsets + (0,) * (_MAX_FIELDS - len(offsets))
        return layout


class Table:
    """A field is named by its place in the schema's declaration, and a type by its `struct` code.

    Most of an import's time is spent here, so the methods call each other little, and indexing makes the bounds checks.
    """

    __slots__ = ("_buffer", "_position", "layout")

    def __init__(self, buffer: FlatBuffer, position: int) -> None:
        try:
            vtable = position - buffer.signed[position >> 2]
        except IndexError:
            raise buffer.overrun(position, 4) from None
        self._buffer = buffer
        self._position = position
        self.layout = buffer.layouts.get(vtable) or buffer.read_layout(vtable)

    def scalar(self, field: int, code: str, default: Any = 0) -> Any:
        if not (offset := self.layout[field]):
            return default
        try:
            return _SCALARS[code].unpack_from(self._buffer.data, self._position + offset)[0]
        except struct.error:
            raise self._buffer.overrun(self._position + offset, _SCALARS[code].size) from None

    def table(self, field: int) -> Table | None:
        if not (offset := self.layout[field]):
            return None
        buffer, position = self._buffer, self._position + offset
        try:
            return Table(buffer, position + buffer.unsigned[position >> 2])
        except IndexError:
            raise buffer.overrun(position, 4) from None

    def tables(self, field: int) -> list[Table]:
        start, end = self._span(field, 4)
        buffer = self._buffer
        return [Table(buffer, position + buffer.unsigned[position >> 2]) for position in range(start, end, 4)]

    def view(self, field: int, item_size: int = 1, *, is_read: bool = True) -> memoryview:
        """A vector's bytes, in place. They count against the allowance if the caller is going to read them."""
        if not self.layout[field]:
            return EMPTY
        start, end = self._span(field, item_size, is_read)
        return self._buffer.data[start:end]

    def numbers(self, field: int) -> tuple[int, ...]:
        if not self.layout[field]:
            return ()
        start, end = self._span(field, 4)
        return tuple(self._buffer.signed[start >> 2 : end >> 2].tolist())

    def text(self, field: int) -> str:
        start, end = self._span(field, 1)
        return self._buffer.data[start:end][:_MAX_NAME_BYTES].tobytes().decode("utf-8", "replace")

    def _span(self, field: int, item_size: int, is_read: bool = True) -> tuple[int, int]:
        """Where a vector's items start and end."""
        if not (offset := self.layout[field]):
            return 0, 0
        buffer, position = self._buffer, self._position + offset
        try:
            position += buffer.unsigned[position >> 2]
            size = buffer.unsigned[position >> 2] * item_size
        except IndexError:
            raise buffer.overrun(position, 4) from None
        start = position + 4
        if start + size > buffer.size:
            raise buffer.overrun(start, size)
        if is_read:
            buffer.allowance -= size
            if buffer.allowance < 0:
                raise InvalidError("the file is damaged: its tables refer to the same data over and over")
        return start, start + size
