"""What a model's author can do about a finding."""

from __future__ import annotations

from nnshim.clients.tflite_delegate.graph import Node
from nnshim.findings import Finding

_STATIC = "convert the model with fixed input shapes, a batch of 1 included"
_INT8 = "quantize to int8, or keep the model in float32"

# By a rule's id, or the start of it. Advice that today's converters would undo is left out.
_ADVICE = {
    "bias": "add a bias of zeros",
    "broadcast/BATCH_MATMUL": "use FULLY_CONNECTED if one input is constant; else give both the same batches",
    "constant": _STATIC,
    "dynamic/computed": _STATIC,
    "dynamic/flexible": _STATIC,
    "float16-limit": "raise the app's limit on partitions, or store the weights as float32",
    "float16-weights": "store this operator's weights as float32",
    "hybrid": "store this operator's weights as float32, or quantize its activations too",
    "last-axis/UNPACK": "use SPLIT and RESHAPE",
    "rank": "merge dimensions until there are at most 4",
    "sampling": "resize without it, as tf.compat.v1.image.resize does; the results shift",
    "sparse": "convert the model without sparse weights",
    "type/int16": _INT8,
    "type/int4": "quantize the weights to 8 bits",
    "type/int64": "compute it in int32",
    "unmapped/ADD_N": "use a chain of ADDs",
    "unmapped/CEIL": "use -floor(-x)",
    "unmapped/Convolution2DTransposeBias": "use the builtin TRANSPOSE_CONV, which takes a bias",
    "unmapped/RANGE": _STATIC,
    "unmapped/RANK": _STATIC,
    "unmapped/SHAPE": _STATIC,
    "unmapped/WHILE": "unroll the loop when converting, as Keras does with unroll=True",
    "unmapped/ZEROS_LIKE": _STATIC,
    "unmapped/edgetpu-custom-op": "check the model as it was before the Edge TPU compiler",
    "unmapped/ethos-u": "check the model as it was before the Vela compiler",
}


def advice(finding: Finding, node: Node) -> str:
    if finding.id.startswith("unmapped/Flex"):
        return "it is one of TensorFlow's own: replace it, so that the model converts without SELECT_TF_OPS"
    if finding.id == "type/int64" and not any(x.type == "int64" and not x.is_constant for x in node.tensors()):
        return "give it int32 parameters"
    if finding.id == "constant" and "filter" in finding.operand:
        return "store the filter as float32, or quantize the activations too"
    return _ADVICE.get(finding.id, "")
