"""For each rule of `fix`: random models that it must mend, and one like them that it must leave alone."""

from fix_cases import control, elementwise, images, linear, movement
from fix_cases.maker import KERNELS, LEFT, MENDED, Maker

__all__ = ["KERNELS", "LEFT", "MENDED", "Maker", "control", "elementwise", "images", "linear", "movement"]
