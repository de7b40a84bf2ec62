"""Reads FlatBuffer tables, checking every offset.

The accessors that flatc generates for Python check nothing and are too slow for a model's thousands of tables.
"""

from __future__ import annotations

import struct
from typing import Any, Literal

from nnshim.errors import InvalidError

# Tables may share their children, so a small file can describe an enormous tree. No real one comes near this.
_MAX_READS_PER_BYTE = 16
_MAX_NAME_BYTES = 1024  # a name is copied into every operation and message that it labels
_MAX_FIELDS = 16  # no later one is read

EMPTY = memoryview(b"")

_SCALARS = {code: struct.Struct("<" + code) for code in "?bBHiIqQf"}
_read_offset = _SCALARS["I"].unpack_from
_read_vtable_offset = _SCALARS["i"].unpack_from


class FlatBuffer:
    """A file's bytes, and how many more may be read from them."""

    def __init__(self, data: memoryview) -> None:
        self.data = data
        self.size = len(data)
        self.layouts: dict[int, tuple[int, ...]] = {}
        self._allowance = _MAX_READS_PER_BYTE * self.size

    def root(self) -> Table:
        return Table(self, _read_offset(self.view(0, 4))[0])

    def overrun(self, start: int, size: int) -> InvalidError:
        return InvalidError(
            f"the file is cut short or damaged: it has {self.size} bytes, and refers to {size} at offset {start}"
        )

    def view(self, start: int, size: int) -> memoryview:
        if not 0 <= start <= self.size - size:
            raise self.overrun(start, size)
        return self.data[start : start + size]

    def spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise InvalidError("the file is damaged: its tables refer to the same data over and over")

    def read_layout(self, vtable: int) -> tuple[int, ...]:
        """The offset of each field in the tables that use this vtable; 0 for one that is absent."""
        size = _SCALARS["H"].unpack(self.view(vtable, 2))[0]
        offsets = tuple(self.view(vtable, size - size % 2).cast("H")[2 : 2 + _MAX_FIELDS])
        layout = self.layouts[vtable] = offsets + (0,) * (_MAX_FIELDS - len(offsets))
        return layout


class Table:
    """A field is named by its place in the schema's declaration, and a type by its `struct` code.

    Most of an import's time is spent here, so the bounds checks are written out, and `struct` makes some of them.
    """

    __slots__ = ("_buffer", "_layout", "_position")

    def __init__(self, buffer: FlatBuffer, position: int) -> None:
        if position + 4 > buffer.size:
            raise buffer.overrun(position, 4)
        vtable = position - _read_vtable_offset(buffer.data, position)[0]
        self._buffer = buffer
        self._position = position
        self._layout = buffer.layouts.get(vtable) or buffer.read_layout(vtable)

    def scalar(self, field: int, code: str, default: Any = 0) -> Any:
        if not (offset := self._layout[field]):
            return default
        try:
            return _SCALARS[code].unpack_from(self._buffer.data, self._position + offset)[0]
        except struct.error:
            raise self._buffer.overrun(self._position + offset, _SCALARS[code].size) from None

    def table(self, field: int) -> Table | None:
        return Table(self._buffer, self._follow(field)) if self._layout[field] else None

    def tables(self, field: int) -> list[Table]:
        if not self._layout[field]:
            return []
        start, offsets = self._follow(field) + 4, self.numbers(field, "I")
        return [Table(self._buffer, start + 4 * index + offset) for index, offset in enumerate(offsets)]

    def view(self, field: int, item_size: int = 1, *, is_read: bool = True) -> memoryview:
        """A vector's bytes, in place. They count against the allowance if the caller is going to read them."""
        if not self._layout[field]:
            return EMPTY
        start, buffer = self._follow(field) + 4, self._buffer
        size = _read_offset(buffer.data, start - 4)[0] * item_size if start <= buffer.size else 0
        if start + size > buffer.size:
            raise buffer.overrun(start, size)
        if is_read:
            buffer.spend(size)
        return buffer.data[start : start + size]

    def numbers(self, field: int, code: Literal["i", "I"] = "i") -> tuple[int, ...]:
        return tuple(self.view(field, 4).cast(code)) if self._layout[field] else ()

    def text(self, field: int) -> str:
        return str(self.view(field)[:_MAX_NAME_BYTES], "utf-8", "replace")

    def _follow(self, field: int) -> int:
        """Where a field that is present points."""
        position = self._position + self._layout[field]
        if position + 4 > self._buffer.size:
            raise self._buffer.overrun(position, 4)
        offset: int = _read_offset(self._buffer.data, position)[0]
        return position + offset
