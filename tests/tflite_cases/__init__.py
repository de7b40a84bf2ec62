"""For each imported operator, a function that draws a random use of it."""

from tflite_cases import elementwise, indexing, linear, movement, recurrent, reduction, scattering, windows
from tflite_cases.draw import CASES, Draw

__all__ = [
    "CASES",
    "Draw",
    "elementwise",
    "indexing",
    "linear",
    "movement",
    "recurrent",
    "reduction",
    "scattering",
    "windows",
]
