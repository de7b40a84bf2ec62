"""Changes one thing at a time in a valid operation, for each form and type of each signature.

The valid operations come from the table. What may be changed in them is stated here, from NNAPI's specification.
"""

import nnshim
import pytest
from nnshim import OperandCode as Code
from nnshim import _core
from validation.operands import SIGNATURES, accepts, build, findings, type_of

F32, F16, I32 = Code.TENSOR_FLOAT32, Code.TENSOR_FLOAT16, Code.TENSOR_INT32
U8, I8, PER_CHANNEL = Code.TENSOR_QUANT8_ASYMM, Code.TENSOR_QUANT8_ASYMM_SIGNED, Code.TENSOR_QUANT8_SYMM_PER_CHANNEL
CODES = [code for code in Code if code < _core.BEYOND_NNAPI]
TENSORS = {code for code in CODES if code.name.startswith("TENSOR")}
NAMES = [name for name, signature in SIGNATURES.items() if signature.level and name not in ("IF", "WHILE")]
CONVOLUTIONS = ["CONV_2D", "DEPTHWISE_CONV_2D", "GROUPED_CONV_2D", "TRANSPOSE_CONV_2D"]
POOLS = ["AVERAGE_POOL_2D", "L2_POOL_2D", "MAX_POOL_2D"]

# Sets of codes that one operand may move between while the others stay as they are. Outputs count from the back.
FREE_TYPES = {
    **{(name, 0): [{F32, F16, I32, U8, I8}] for name in ("ARGMAX", "ARGMIN")},
    **{(name, 1): [{U8, PER_CHANNEL}, {I8, PER_CHANNEL}] for name in CONVOLUTIONS},
    ("AXIS_ALIGNED_BBOX_TRANSFORM", 1): [{U8, I8}],
    ("CAST", 0): [{F32, F16, I32, U8}],
    ("CAST", -1): [{F32, F16, I32, U8}],
    ("DEQUANTIZE", 0): [{U8, I8, Code.TENSOR_QUANT8_SYMM, PER_CHANNEL}],
    ("DEQUANTIZE", -1): [{F32, F16}],
    ("LSH_PROJECTION", 1): [{F32, F16, I32, U8}],
    ("QUANTIZE", 0): [{F32, F16}],
    ("QUANTIZE", -1): [{U8, I8}],
    ("RANDOM_MULTINOMIAL", 0): [{F32, F16}],
    ("RANK", 0): [TENSORS],
}

# The ranks that Android checks as a model is built. It leaves the others until it runs the operation.
UP_TO_FOUR = """CHANNEL_SHUFFLE CONCATENATION DEQUANTIZE FLOOR L2_NORMALIZATION LOCAL_RESPONSE_NORMALIZATION LOGISTIC
    MEAN PAD PAD_V2 REDUCE_ALL REDUCE_ANY REDUCE_MAX REDUCE_MIN REDUCE_PROD REDUCE_SUM RELU RELU1 RELU6 RESHAPE SOFTMAX
    SQUEEZE STRIDED_SLICE TANH TRANSPOSE"""
RANKS = {
    **{(name, 0): {1, 2, 3, 4} for name in UP_TO_FOUR.split()},
    **{(name, index): {1, 2, 3, 4} for name in ("ADD", "SUB", "MUL", "DIV") for index in (0, 1)},
    ("CONV_2D", 0): {4},
    ("CONV_2D", 1): {4},
    ("FULLY_CONNECTED", 0): {2, 3, 4},
    ("FULLY_CONNECTED", 1): {2},
    ("FULLY_CONNECTED", 2): {1},
    ("MIRROR_PAD", 1): {2},
    ("REVERSE", 1): {1},
}

# The operations whose first output has a scale that the specification fixes, or ties to an input's.
TIED_SCALES = """AVERAGE_POOL_2D AXIS_ALIGNED_BBOX_TRANSFORM BATCH_TO_SPACE_ND BOX_WITH_NMS_LIMIT CHANNEL_SHUFFLE
    DEPTH_TO_SPACE EMBEDDING_LOOKUP EXPAND_DIMS GATHER GENERATE_PROPOSALS HASHTABLE_LOOKUP L2_NORMALIZATION LOGISTIC
    MAX_POOL_2D MEAN MIRROR_PAD PACK PAD PAD_V2 REDUCE_MAX REDUCE_MIN RELU RELU1 RELU6 RESHAPE RESIZE_BILINEAR
    RESIZE_NEAREST_NEIGHBOR REVERSE ROI_POOLING SLICE SOFTMAX SPACE_TO_BATCH_ND SPACE_TO_DEPTH SPLIT SQUEEZE
    STRIDED_SLICE TANH TILE TOPK_V2 TRANSPOSE"""

# Where an operation has more than one.
INPUT_COUNTS = {
    **{name: {7, 8, 10, 11} for name in POOLS},
    **{name: {2, 3} for name in ("BATCH_TO_SPACE_ND", "DEPTH_TO_SPACE", "SOFTMAX", "SPACE_TO_DEPTH")},
    "CONV_2D": {7, 8, 10, 11, 13},
    "DEPTHWISE_CONV_2D": {8, 9, 11, 12, 14},
    "GROUPED_CONV_2D": {9, 12},
    "L2_NORMALIZATION": {1, 2},
    "LOCAL_RESPONSE_NORMALIZATION": {5, 6},
    "LSTM": {23, 27},
    "RESIZE_BILINEAR": {3, 4, 5, 6},
    "RESIZE_NEAREST_NEIGHBOR": {4, 5, 6},
    "SPACE_TO_BATCH_ND": {3, 4},
    "TRANSPOSE_CONV_2D": {9, 11},
}
OUTPUT_COUNTS = {
    "BIDIRECTIONAL_SEQUENCE_LSTM": {1, 2, 5, 6},
    "BIDIRECTIONAL_SEQUENCE_RNN": {1, 2, 3, 4},
    "UNIDIRECTIONAL_SEQUENCE_LSTM": {1, 3},
    "UNIDIRECTIONAL_SEQUENCE_RNN": {1, 2},
}

each_operation = pytest.mark.parametrize("name", NAMES)


def valid_types(parameters, data):
    types = []
    for parameter in parameters:
        if parameter.level is None:
            break
        type_ = type_of(parameter.usual_code(data))
        if parameter.quantization == "bias" and type_.code == I32:
            type_ = type_._replace(scale=type_of(data).scale ** 2)
        elif type_.scale:
            _, scale, zero_point, _ = parameter.required_element(type_.code, type_.scale, 0)
            type_ = type_._replace(scale=scale, zero_point=zero_point)
        types.append(type_)
    return types


def valid_operations(name):
    """The inputs and outputs of each form in each type, with every rank unknown."""
    signature = SIGNATURES[name]
    return [
        (valid_types(form.inputs, data), valid_types(form.outputs, data))
        for form in signature.forms
        for data, level in signature.types
        if level
    ]


def mutations(inputs, outputs, change):
    """Each operand's index, its type, and the two lists with that one changed in each way."""
    for index, type_ in [*enumerate(inputs), *enumerate(outputs, -len(outputs))]:
        for changed in change(type_):
            both = inputs + outputs
            both[index] = changed
            yield index, type_, changed, (both[: len(inputs)], both[len(inputs) :])


def test_the_table_has_all_of_nnapi():
    assert [signature.code for signature in SIGNATURES.values() if signature.level] == list(range(106))


@each_operation
def test_each_form_is_valid(name):
    for operands in valid_operations(name):
        assert accepts(name, *operands)
        assert all(finding.level for finding in findings(name, *operands))


@each_operation
def test_a_changed_type(name):
    def other_types(type_):
        return [type_of(code) for code in CODES if code != type_.code]

    for inputs, outputs in valid_operations(name):
        for index, old, new, operands in mutations(inputs, outputs, other_types):
            is_free = any({old.code, new.code} <= codes for codes in FREE_TYPES.get((name, index), []))
            # A flag where an INT32 can be turns implicit padding into explicit.
            is_other_form = name in CONVOLUTIONS[:2] and index == len(inputs) - 3 < 9 and new.code == Code.INT32
            assert accepts(name, *operands) == (is_free or is_other_form), (index, old, new)


@each_operation
def test_a_changed_rank(name):
    def each_rank(type_):
        return [type_._replace(shape=(-1,) * rank) for rank in range(1, 7) if type_.shape is None]

    for index, _, new, operands in mutations(*valid_operations(name)[0], each_rank):
        assert accepts(name, *operands) == (len(new.shape) in RANKS.get((name, index), range(7))), (index, new)


@each_operation
def test_a_changed_scale(name):
    for inputs, outputs in valid_operations(name):
        if not outputs[0].scale:
            continue
        changed = [outputs[0]._replace(scale=0.75), *outputs[1:]]
        refusals = [finding for finding in findings(name, inputs, changed) if finding.level is None]
        assert len(refusals) == (name in TIED_SCALES.split())
        assert all(finding.operand.startswith("output 0") and "0.75" in finding.value for finding in refusals)
        assert accepts(name, inputs, changed) == (name not in ("MIRROR_PAD", "PACK", "REVERSE"))


@each_operation
def test_a_changed_count(name):
    def lengths(types):
        return [(types + types[-1:] * 4)[:count] for count in range(len(types) + 5)]

    input_counts, output_counts = set(), set()
    for inputs, outputs in valid_operations(name):
        input_counts |= {len(changed) for changed in lengths(inputs) if accepts(name, changed, outputs)}
        output_counts |= {len(changed) for changed in lengths(outputs) if accepts(name, inputs, changed)}
    assert input_counts == ({2, 3, 4, 5, 6} if name == "PACK" else INPUT_COUNTS.get(name, {len(inputs)}))
    assert output_counts == ({1, 2, 3, 4, 5} if name == "SPLIT" else OUTPUT_COUNTS.get(name, {len(outputs)}))


@pytest.mark.parametrize("name", [name for name, signature in SIGNATURES.items() if not signature.level])
def test_an_operation_beyond_nnapi_needs_the_extended_dialect(name):
    signature = SIGNATURES[name]
    data = signature.types[0][0] if signature.types else F32
    operands = valid_types(signature.forms[0].inputs, data), valid_types(signature.forms[0].outputs, data)
    assert [finding.level for finding in findings(name, *operands)] == [None]
    with pytest.raises(nnshim.InvalidError, match="NNAPI has no such operation"):
        build(name, *operands)
