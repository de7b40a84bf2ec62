"""Places a graph's operators in rows, so that data flows down and edges pass between the boxes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean

from nnshim.findings import Operator

BOX_WIDTH, BOX_HEIGHT = 196, 40
ROW_HEIGHT = 62
_GAP = 18
# A longer edge is drawn straight, behind the boxes, which keeps the work linear in the edges.
_LONGEST_ROUTED = 60


@dataclass
class _Item:
    """An operator's box, or the place where its outgoing edge passes through a later row."""

    operator: int
    is_box: bool
    above: list[_Item] = field(default_factory=list)
    row: int = 0
    x: float = 0

    @property
    def width(self) -> int:
        return (BOX_WIDTH if self.is_box else 0) + _GAP


Point = tuple[float, float]


@dataclass(frozen=True)
class Layout:
    boxes: dict[int, Point]  # the middle of each operator's top side
    curves: list[tuple[Point, Point]]  # the pieces of the edges, each from top to bottom
    width: float
    height: float


def lay_out(operators: Sequence[Operator]) -> Layout:
    producer = {edge.id: operator.index for operator in operators for edge in operator.outputs}
    boxes: dict[int, _Item] = {}
    rows: defaultdict[int, list[_Item]] = defaultdict(list)
    routes: dict[int, list[_Item]] = {}  # each box, and then its edge in each row below
    for operator in operators:
        sources = [boxes[i] for i in dict.fromkeys(producer.get(tensor) for tensor in operator.inputs) if i in boxes]
        box = boxes[operator.index] = _Item(operator.index, True, row=max((s.row + 1 for s in sources), default=0))
        rows[box.row].append(box)
        routes[operator.index] = [box]
        for source in sources:
            route, span = routes[source.operator], box.row - source.row
            while len(route) < span <= _LONGEST_ROUTED:
                route.append(_Item(source.operator, False, [route[-1]], route[-1].row + 1))
                rows[route[-1].row].append(route[-1])
            box.above.append(route[span - 1] if span <= _LONGEST_ROUTED else source)

    for row in range(len(rows)):
        _spread(rows[row])
    items = [item for row in rows.values() for item in row]
    left = min((item.x - item.width / 2 for item in items), default=0)
    right = max((item.x + item.width / 2 for item in items), default=0)

    def point(item: _Item, down: int) -> Point:
        return item.x - left, _GAP + item.row * ROW_HEIGHT + down

    curves = [(point(source, BOX_HEIGHT), point(item, 0)) for item in items for source in item.above]
    curves += [(point(item, 0), point(item, BOX_HEIGHT)) for item in items if not item.is_box]
    return Layout({i: point(box, 0) for i, box in boxes.items()}, curves, right - left, len(rows) * ROW_HEIGHT + _GAP)


def _spread(row: list[_Item]) -> None:
    """Puts each item as near as it can get to the middle of its sources, by pooling neighbours that would overlap."""
    for item in row:
        sources = [source for source in item.above if source.is_box] or item.above
        item.x = fmean(source.x for source in sources) if sources else 0
    row.sort(key=lambda item: item.x)

    offset = 0.0
    offsets = []  # from the row's left end, were it packed tight
    pools: list[tuple[float, float, int]] = []  # the wanted left end, the weight of that wish, and the count of items
    for item in row:
        offsets.append(offset + item.width / 2)
        offset += item.width
        # An edge gives way to a box, so a chain of boxes stays straight.
        end, weight, size = item.x - offsets[-1], 1.0 if item.is_box else 1e-3, 1
        while pools and pools[-1][0] > end:
            other_end, other_weight, other_size = pools.pop()
            end = (end * weight + other_end * other_weight) / (weight + other_weight)
            weight, size = weight + other_weight, size + other_size
        pools.append((end, weight, size))
    ends = [end for end, _, size in pools for _ in range(size)]
    for item, end, item_offset in zip(row, ends, offsets, strict=True):
        item.x = end + item_offset
