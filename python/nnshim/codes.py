"""NNAPI's operand and operation codes under their C names: `OperandCode.TENSOR_FLOAT32`, `OperationCode.CONV_2D`.

Codes from `BEYOND_NNAPI` up are nnshim's own: it runs them, and Android would not.
"""

from enum import IntEnum

from nnshim import _core

BEYOND_NNAPI = _core.BEYOND_NNAPI
OperandCode = IntEnum("OperandCode", _core.OPERAND_CODES, module=__name__)
OperationCode = IntEnum("OperationCode", _core.OPERATION_CODES, module=__name__)
