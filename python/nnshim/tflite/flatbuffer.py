"""Reads FlatBuffer tables, checking every offset.

The accessors that flatc generates for Python check nothing and are too slow for a model's thousands of tables.
"""

from __future__ import annotations

import struct
from typing import Any

from nnshim.errors import InvalidError

# Tables may share their children, so a small file can describe an enormous tree. No real one comes near this.
_MAX_READS_PER_BYTE = 16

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
        self.check(0, 4)
        return Table(self, _read_offset(self.data)[0])

    def check(self, start: int, size: int) -> None:
        if not 0 <= start <= self.size - size:
            raise InvalidError(
                f"the file is cut short or damaged: it has {self.size} bytes, and refers to {size} at offset {start}"
            )

    def view(self, start: int, size: int) -> memoryview:
        self.check(start, size)
        return self.data[start : start + size]

    def spend(self, size: int) -> None:
        self._allowance -= size
        if self._allowance < 0:
            raise InvalidError("the file is damaged: its tables refer to the same data over and over")

    def read_layout(self, vtable: int) -> tuple[int, ...]:
        """The offset of each field in the tables that use this vtable; 0 for one that is absent."""
        self.check(vtable, 2)
        size = max(_SCALARS["H"].unpack_from(self.data, vtable)[0], 4)
        self.check(vtable, size)
        self.spend(size)
        layout = self.layouts[vtable] = struct.unpack_from(f"<{size // 2 - 2}H", self.data, vtable + 4)
        return layout


class Table:
    """A field is named by its place in the schema's declaration, and a type by its `struct` code."""

    __slots__ = ("_buffer", "_layout", "_position")

    def __init__(self, buffer: FlatBuffer, position: int) -> None:
        buffer.check(position, 4)
        vtable = position - _read_vtable_offset(buffer.data, position)[0]
        self._buffer = buffer
        self._position = position
        self._layout = buffer.layouts[vtable] if vtable in buffer.layouts else buffer.read_layout(vtable)

    def scalar(self, field: int, code: str, default: Any = 0) -> Any:
        if field >= len(self._layout) or not self._layout[field]:
            return default
        position, scalar = self._position + self._layout[field], _SCALARS[code]
        self._buffer.check(position, scalar.size)
        return scalar.unpack_from(self._buffer.data, position)[0]

    def table(self, field: int) -> Table | None:
        position = self._follow(field)
        return Table(self._buffer, position) if position else None

    def tables(self, field: int) -> list[Table]:
        start, offsets = self._follow(field) + 4, self.numbers(field, "I")
        return [Table(self._buffer, start + 4 * index + offset) for index, offset in enumerate(offsets)]

    def locate(self, field: int, item_size: int = 1) -> memoryview:
        """A vector's bytes, for a caller that does not go through them."""
        position, buffer = self._follow(field), self._buffer
        if not position:
            return EMPTY
        buffer.check(position, 4)
        return buffer.view(position + 4, _read_offset(buffer.data, position)[0] * item_size)

    def view(self, field: int, item_size: int = 1) -> memoryview:
        """A vector's bytes, in place."""
        view = self.locate(field, item_size)
        if view:
            self._buffer.spend(len(view))
        return view

    def numbers(self, field: int, code: str = "i") -> tuple[Any, ...]:
        item_size = _SCALARS[code].size
        view = self.view(field, item_size)
        return struct.unpack(f"<{len(view) // item_size}{code}", view) if view else ()

    def text(self, field: int) -> str:
        return str(self.view(field), "utf-8", "replace")

    def _follow(self, field: int) -> int:
        """Where a field points, or 0 if it is absent."""
        if field >= len(self._layout) or not self._layout[field]:
            return 0
        position = self._position + self._layout[field]
        self._buffer.check(position, 4)
        offset: int = _read_offset(self._buffer.data, position)[0]
        return position + offset
