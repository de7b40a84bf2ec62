"""Builds a small quantized classifier by hand, asks which versions of Android take it, and runs it."""

import nnshim
import numpy as np
from nnshim import ElementType

rng = np.random.default_rng(0)
activations = ElementType("qint8", scale=0.05)

model = nnshim.Model("classifier")
x = model.input(activations, [1, 32, 32, 3], name="image")
filters = model.constant(rng.normal(0, 0.2, (16, 3, 3, 3)), ElementType("qsymm8", [0.005] * 16, axis=0))
x = model.hard_swish(model.conv_2d(x, filters, padding="same", stride=2))
x = model.mean(x, axes=[1, 2])
weights = model.constant(rng.normal(0, 1, (10, 16)), ElementType("qint8", 0.03))
model.softmax(model.fully_connected(x, weights))

print(nnshim.check(model))

(scores,) = nnshim.compile(model).run_float(image=rng.uniform(-1, 1, (1, 32, 32, 3)))
print(f"\nClass {scores.argmax()}, with a score of {scores.max():.2f}.")
