from ai_edge_litert.interpreter import OpResolverType
from tflite_writer import Tensor

from tflite_cases.draw import EIGHT_BIT, FLOAT, INDEX, NUMBERS, QUANTIZED, case


@case("MEAN SUM REDUCE_MAX REDUCE_MIN", NUMBERS)
@case("REDUCE_PROD", f"{FLOAT} {INDEX}")
@case("REDUCE_ALL REDUCE_ANY", "bool")
def reduce(d):
    x = d.input(d.shape(1, 2), -2, 2) if d.name == "REDUCE_PROD" else d.input(d.shape(1))
    axes = [d.axis(len(x.shape)) for _ in range(d.int(0, 3))]
    output = {"SUM": d.type(-40, 40), "MEAN": d.pick(d.type(), d.like(x))}.get(d.name, d.like(x))
    d.add([x, d.parameter(axes[0] if len(axes) == 1 and d.flag() else axes)], output, keep_dims=d.flag())


@case("ARG_MAX ARG_MIN", f"{FLOAT} {EIGHT_BIT} int32 bool")
def arg_extreme(d):
    d.steps, (dtype, code) = 0, d.pick(("int32", 2), ("int64", 4))
    x = d.input(d.shape(1))
    axis = d.axis(len(x.shape))
    d.add([x, d.parameter(d.pick(axis, [axis]), INDEX)], Tensor(dtype), output_type=code)


@case("TOPK_V2", NUMBERS)
def top_k(d):
    d.steps, x = 0, d.input([*d.shape(0, 3), d.int(1, 9)])
    d.add([x, d.parameter(d.int(1, x.shape[-1]))], [d.like(x), Tensor("int32")])


@case("CUMSUM", f"{FLOAT} {INDEX}")
def cumsum(d):
    x = d.input(d.ints(d.int(1, 3), 1, 9))
    d.add([x, d.axis(len(x.shape))], d.type(), exclusive=d.flag(), reverse=d.flag())


@case("SOFTMAX", f"{FLOAT} {QUANTIZED}")
def softmax(d):
    if d.dtype == "int16":
        d.steps = 32  # LiteRT interpolates in two tables
    d.add([d.input(d.shape(1))], d.fixed(0, 1), beta=d.pick(1.0, 0.5, 2.0))


@case("LOG_SOFTMAX", f"{FLOAT} {EIGHT_BIT}")
def log_softmax(d):
    d.add([d.input(d.shape(1))], d.fixed(-16, 0))


@case("L2_NORMALIZATION", f"{FLOAT} {EIGHT_BIT}")
def l2_normalization(d):
    d.add([d.input(d.shape(1, 4))], d.fixed(-1, 1), activation=0)


@case("LOCAL_RESPONSE_NORMALIZATION", FLOAT)
def local_response_normalization(d):
    d.kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES  # the reference kernel's window is one short
    x = d.input([*d.shape(3, 3), d.int(1, 9)])
    d.add([x], d.type(), radius=d.int(0, 5), bias=d.pick(1.0, 2.0), alpha=d.pick(1e-4, 0.5), beta=d.pick(0.5, 0.75))
