"""Ranks partitions by size, as the delegate does with `std::sort`.

C++ leaves the order of equal sizes open, and a transformer's blocks all have one size. This is the order of GNU's
library, the only one against which the delegate could be run: an introsort that is stable up to 16 items.
"""

from __future__ import annotations

from collections.abc import Sequence

Partition = tuple[int, ...]
_SHORT = 16


def largest_first(partitions: Sequence[Partition]) -> list[Partition]:
    items = list(partitions)
    _divide(items, 0, len(items), 2 * (len(items).bit_length() - 1))
    return sorted(items, key=len, reverse=True)


def _divide(items: list[Partition], first: int, end: int, depth: int) -> None:
    while end - first > _SHORT and depth:
        depth -= 1
        median = _median(items, first + 1, (first + end) // 2, end - 1)
        items[first], items[median] = items[median], items[first]
        pivot, left, right = len(items[first]), first + 1, end - 1
        while True:
            while len(items[left]) > pivot:
                left += 1
            while len(items[right]) < pivot:
                right -= 1
            if left >= right:
                break
            items[left], items[right] = items[right], items[left]
            left, right = left + 1, right - 1
        _divide(items, left, end, depth)
        end = left


def _median(items: list[Partition], i: int, j: int, k: int) -> int:
    a, b, c = len(items[i]), len(items[j]), len(items[k])
    if a > b:
        return j if b > c else k if a > c else i
    return i if a > c else k if b > c else j
