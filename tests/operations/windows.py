"""Sliding windows over channels-last arrays, by NumPy."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def same_pads(sizes, window, stride, dilation=None):
    """TensorFlow's SAME padding, as (before, after) for each spatial axis."""
    pads = []
    for size, taps, step, gap in zip(sizes, window, stride, dilation or [1] * len(sizes), strict=True):
        total = max((-(-size // step) - 1) * step + (taps - 1) * gap + 1 - size, 0)
        pads.append((total // 2, total - total // 2))
    return pads


def windows(x, window, stride, pads, dilation=None, fill=0.0):
    """Has the axes [batch, positions..., channel, taps...]."""
    dilation = dilation or [1] * len(window)
    padded = np.pad(x, [(0, 0), *pads, (0, 0)], constant_values=fill)
    reach = [(taps - 1) * gap + 1 for taps, gap in zip(window, dilation, strict=True)]
    view = sliding_window_view(padded, reach, axis=tuple(range(1, 1 + len(window))))
    return view[tuple(slice(None, None, step) for step in (1, *stride, 1, *dilation))]


def paddings(sizes, window, stride, dilation=None):
    """Each way to ask for padding, with the pads that it means."""
    return [
        ({"padding": "same"}, same_pads(sizes, window, stride, dilation)),
        ({"padding": "valid"}, [(0, 0), (0, 0)]),
        ({"pad_top": 2, "pad_bottom": 1, "pad_left": 0, "pad_right": 1}, [(2, 1), (0, 1)]),
    ]
