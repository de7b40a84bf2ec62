"""Inputs on which trained networks give meaningful outputs."""

from typing import Any

import numpy as np
import outside_data

CONTEXT_TOKENS = 16
FIRST_TOKEN = 1000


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


def decode_inputs(runner: Any, count: int) -> list[list[np.ndarray]]:
    """Successive calls of a language model's signature runner as it generates text, with inputs in order of name.

    The cache must be the model's own: on a random one, rounding alone changes the logits beyond recognition.
    """
    inputs = {name: np.zeros(d["shape"], d["dtype"]) for name, d in sorted(runner.get_input_details().items())}
    samples, token = [], FIRST_TOKEN
    for position in range(CONTEXT_TOKENS + count):
        inputs["tokens"] = np.full_like(inputs["tokens"], token)
        inputs["input_pos"] = np.full_like(inputs["input_pos"], position)
        if "mask" in inputs:
            inputs["mask"] = np.full_like(inputs["mask"], -np.inf)
            inputs["mask"][..., : position + 1] = 0
        if position >= CONTEXT_TOKENS:
            samples.append(list(inputs.values()))
        outputs = runner(**inputs)
        token = outputs.pop("logits").argmax()
        inputs |= outputs
    return samples
