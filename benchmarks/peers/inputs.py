"""Inputs on which trained networks give meaningful outputs."""

from typing import Any

import numpy as np
import outside_data

DECODE_POSITION = 100


def make_input(detail: dict[str, Any], rng: np.random.Generator) -> np.ndarray:
    """A cropped, mirrored and tinted photograph for an image input, if the test data is there; else noise."""
    shape, dtype = tuple(detail["shape"]), np.dtype(detail["dtype"])
    planar = len(shape) == 4 and shape[1] == 3 and shape[3] > 3
    if len(shape) == 4 and (planar or shape[3] == 3) and (models := outside_data.find("models")):
        photo = np.load(models / "photo.npy")
        margins = rng.integers(len(photo) // 5, size=(2, 2))
        sizes = shape[2:] if planar else shape[1:3]
        rows, columns = (
            np.linspace(a, len(photo) - 1 - b, n).astype(int) for (a, b), n in zip(margins, sizes, strict=True)
        )
        crop = photo[rows][:, columns[:: rng.choice([1, -1])]] / 255 * rng.uniform(0.5, 1, 3)
        unit = np.broadcast_to(crop.transpose(2, 0, 1) if planar else crop, shape)
    else:
        unit = rng.normal(rng.uniform(0.3, 0.7), rng.uniform(0.05, 0.2), shape).clip(0, 1)
    if dtype.kind == "f":
        return np.ascontiguousarray(2 * unit - 1, dtype)
    return np.ascontiguousarray(np.rint(unit * 255) - (128 if dtype == np.int8 else 0), dtype)


def decode_input(name: str, detail: dict[str, Any], rng: np.random.Generator) -> np.ndarray:
    """For a language model that is part of the way through a text."""
    shape, dtype = tuple(detail["shape"]), detail["dtype"]
    if name == "input_pos":
        return np.full(shape, DECODE_POSITION, dtype)
    if name == "mask":
        return np.where(np.arange(shape[-1]) <= DECODE_POSITION, 0, -np.inf).astype(dtype) + np.zeros(shape, dtype)
    return (rng.integers(1000, 20000, shape) if name == "tokens" else rng.normal(0, 0.5, shape)).astype(dtype)
