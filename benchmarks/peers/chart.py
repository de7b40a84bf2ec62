"""A bar for each model's ratio, on a logarithmic axis."""

import math
from collections.abc import Mapping

LEFT, TOP, WIDTH, ROW = 180, 28, 440, 18


def draw(ratios: Mapping[str, float]) -> str:
    powers = [math.log2(ratio) for ratio in ratios.values()]
    low, high = math.floor(min(0, *powers)), math.ceil(max(1, *powers))
    bottom = TOP + ROW * len(ratios)

    def x(ratio: float) -> float:
        return LEFT + WIDTH * (math.log2(ratio) - low) / (high - low)

    shapes = [f'<text x="{LEFT}" y="16">Speed relative to LiteRT, one thread</text>']
    for tick in (2**power for power in range(low, high + 1)):
        shapes.append(f'<path d="M{x(tick):.0f} {TOP}V{bottom}" stroke="{"#555" if tick == 1 else "#ddd"}"/>')
        shapes.append(f'<text x="{x(tick):.0f}" y="{bottom + 14}" text-anchor="middle">{tick:g}</text>')
    for index, (name, ratio) in enumerate(sorted(ratios.items(), key=lambda item: -item[1])):
        y, (start, end) = TOP + index * ROW, sorted((x(1), x(ratio)))
        colour = "#2b6cb0" if ratio >= 1 else "#c05621"
        shapes.append(f'<text x="{LEFT - 6}" y="{y + 13}" text-anchor="end">{name}</text>')
        shapes.append(f'<rect x="{start:.0f}" y="{y + 3}" width="{end - start:.0f}" height="12" fill="{colour}"/>')
        shapes.append(f'<text x="{end + 4:.0f}" y="{y + 13}">{ratio:.2f}</text>')
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 660 {bottom + 22}" style="font: 12px sans-serif">'
    return "\n".join([head, '<rect width="100%" height="100%" fill="#fff"/>', *shapes, "</svg>\n"])
