"""The fields of the tables in TFLite's schema, by name. Each is its position in its table."""


class Model:
    VERSION, OPERATOR_CODES, SUBGRAPHS, DESCRIPTION, BUFFERS, METADATA_BUFFER, METADATA, SIGNATURES = range(8)


class OperatorCode:
    DEPRECATED_BUILTIN_CODE, CUSTOM_CODE, VERSION, BUILTIN_CODE = range(4)


class Subgraph:
    TENSORS, INPUTS, OUTPUTS, OPERATORS = range(4)


class Tensor:
    SHAPE, TYPE, BUFFER, NAME, QUANTIZATION, IS_VARIABLE, SPARSITY, SHAPE_SIGNATURE, HAS_RANK = range(9)
    EXTERNAL_BUFFER = 10


class Buffer:
    DATA, OFFSET = range(2)


class Quantization:
    MIN, MAX, SCALE, ZERO_POINT, DETAILS_TYPE, DETAILS, DIMENSION = range(7)


class BlockwiseQuantization:
    SCALES, ZERO_POINTS, BLOCK_SIZE = range(3)


class Operator:
    OPCODE_INDEX, INPUTS, OUTPUTS, OPTIONS_TYPE, OPTIONS, CUSTOM_OPTIONS = range(6)
    INTERMEDIATES, LARGE_CUSTOM_OPTIONS_OFFSET = 8, 9
    OPTIONS_2_TYPE, OPTIONS_2 = 11, 12


class Signature:
    INPUTS, OUTPUTS, KEY, DEPRECATED_TAG, SUBGRAPH_INDEX = range(5)


class TensorMap:
    NAME, TENSOR_INDEX = range(2)
