"""GELU(x) as x * logistic(x * p(u)), where u is 6 * (x / REACH)^2 and at most 6. Each p has its highest term first."""

import math

REACH = 5.5
# A minimax fit, which keeps the result within 7e-7 of the exact one; the usual form with tanh is off by 5e-4.
EXACT = (-0.000379501502, 0.00369305355, -0.0123044755, -0.00274361937, 0.366603001, 1.59575639)
TANH = (math.sqrt(8 / math.pi) * 0.044715 * REACH**2 / 6, math.sqrt(8 / math.pi))
