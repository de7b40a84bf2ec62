"""Cases for constants, versions, subgraphs, and what stays on the CPU."""

from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers
from tflite_writer import Tensor, constant

from fix_cases.maker import dense, leaves, mends

# What a converter leaves in by accident


@mends("fold")
def flexible_batch(m):
    x = m.x([1, *m.shape(2)], flexible=(0,))
    shape = m.op("SHAPE", x, like="int32", out_type=schema.TensorType.INT32)
    batch = m.op("STRIDED_SLICE", shape, [0], [1], [1], shrink_axis_mask=1)
    return m.op("RESHAPE", m.op("TANH", x), m.op("PACK", batch, -1, values_count=2))


mends("fold")(lambda m: m.op("ADD", x := m.x(m.shape(2)), m.op("EXP", m.op("ZEROS_LIKE", x))))
leaves("fold", lambda m: m.op("RESHAPE", m.x([4]), m.x([1], "int32", (4, 5))))


@mends("version")
def inherited_version(m):
    x = m.x(m.shape(3), m.pick("float32", "int8"))
    return m.op(m.pick("ADD", "SUB"), x, x, version=4)


leaves("version", lambda m: m.op("ADD", x := m.x([3], "int64"), x, version=4))

# Subgraphs


@mends("composite")
def composite(m):
    shape, (inner, index) = m.shape(2), m.subgraph()
    x = inner.x(shape)
    inner.output(inner.add("MUL", [inner.add("TANH", [x], Tensor("float32", shape)), x], Tensor("float32", shape)), x)
    y, options = m.x(shape), {"name": "a.b", "composite_attributes": list(flexbuffers.Dumps({}))}
    for _ in range(2):
        outputs = [Tensor("float32", shape), Tensor("float32", shape)]
        y, same = m.add("STABLEHLO_COMPOSITE", [y], outputs, decomposition_subgraph_index=index, **options)
    return [y, same]


def branches(m, condition):
    shape = m.shape(2)
    for name in ("TANH", "NEG"):
        inner, _ = m.subgraph()
        inner.output(inner.add(name, [inner.x(shape)], Tensor("float32", shape)))
    return m.add("IF", [condition, m.x(shape)], Tensor("float32", shape), then_subgraph_index=1, else_subgraph_index=2)


mends("branch")(lambda m: branches(m, constant([m.pick(True, False)])))
leaves("branch", lambda m: branches(m, m.x([1], "bool")))
leaves("composite", lambda m: branches(m, constant([True])))


def recurrence(m, trips, limit):
    """As Keras converts one: a counter, a list of the results so far, a state and the sequence."""
    size = m.number(2, 4)

    def carried():
        shapes = [], [], [trips, 1, size], [1, size], [trips, 1, size]
        return [Tensor("float32" if shape else "int32", shape) for shape in shapes]

    (test, _), (body, _) = m.subgraph(), m.subgraph()
    test.inputs, body.inputs = carried(), carried()
    test.output(test.add("LESS", test.inputs[:2], Tensor("bool", [])))
    at, end, results, state, sequence = body.inputs
    following, item = body.op("ADD", at, 1), body.op("GATHER", sequence, at)
    state = body.op("TANH", body.op("ADD", item, body.op("FULLY_CONNECTED", state, m.floats(size, size), None)))
    before = body.op("SLICE", results, [0, 0, 0], body.op("CONCATENATION", body.op("RESHAPE", at, [1]), [-1, -1]))
    after = body.op("SLICE", results, body.op("CONCATENATION", body.op("RESHAPE", following, [1]), [0, 0]), [-1] * 3)
    results = body.op("CONCATENATION", before, body.op("RESHAPE", state, [1, 1, size]), after)
    for tensor, like in zip((following, results, state), (at, *body.inputs[2:4]), strict=True):
        tensor.shape = like.shape
    body.output(following, end, results, state, sequence)
    start = [0, limit, m.floats(trips, 1, size), m.floats(1, size), m.x([trips, 1, size])]
    return m.add("WHILE", start, carried(), cond_subgraph_index=1, body_subgraph_index=2)[2:4]


mends("unroll")(lambda m: recurrence(m, 5, m.number(1, 5)))
leaves("unroll", lambda m: recurrence(m, 3, m.x([], "int32", (0, 3))))

# What stays on the CPU


def top_two(m, flexible):
    return m.add("TOPK_V2", [m.x([1, m.number(2, 9)], flexible=flexible), 2], [Tensor("float32"), Tensor("int32")])


mends("shapes")(lambda m: top_two(m, (0,)))
leaves("shapes", lambda m: top_two(m, ()))


@mends("keep-on-cpu", whole=False)
def wide_transpose(m):
    return [m.op("TRANSPOSE", m.x(m.shape(2), "int64"), [1, 0]), dense(m, m.x([1, 3]), m.floats(2, 3))]


leaves("keep-on-cpu", lambda m: m.op("ATAN2", m.x([3]), m.x([3])))


def streaming(m, reads_again):
    (first, index), x = m.subgraph(), m.x([1, 3])
    m.add("CALL_ONCE", [], [], init_subgraph_index=index)
    for name in "abc":
        handles = [graph.add("VAR_HANDLE", [], Tensor("resource", []), shared_name=name) for graph in (first, m)]
        first.add("ASSIGN_VARIABLE", [handles[0], m.floats(1, 3)], [])
        state = m.add("READ_VARIABLE", handles[1:], Tensor("float32", [1, 3]))
        x = dense(m, m.op("TANH", m.op("ADD", x, state)), m.floats(3, 3))
        m.add("ASSIGN_VARIABLE", [handles[1], x], [])
        x = m.add("READ_VARIABLE", handles[1:], Tensor("float32", [1, 3])) if reads_again else x
    return x


mends("variables", whole=False)(lambda m: streaming(m, False))
leaves("variables", lambda m: streaming(m, True))


def counting(m, shape):
    first, index = m.subgraph()
    m.add("CALL_ONCE", [], [], init_subgraph_index=index)
    handles = [graph.add("VAR_HANDLE", [], Tensor("resource", []), shared_name="count") for graph in (first, m)]
    first.add("ASSIGN_VARIABLE", [handles[0], m.floats(*shape)], [])
    count = m.op("ADD", m.add("READ_VARIABLE", handles[1:], Tensor("float32", shape)), 1.0)
    m.add("ASSIGN_VARIABLE", [handles[1], count], [])
    return dense(m, m.op("MUL", m.x([1, 3]), count), m.floats(2, 3))


mends("scalar-variable", whole=False)(lambda m: counting(m, []))
leaves("scalar-variable", lambda m: counting(m, [1]))


@mends("run-first", whole=False)
def late_start(m):
    y = dense(m, x := m.x([1, 3]), m.floats(3, 3))
    return dense(m, m.op("ADD", y, m.op("ATAN2", x, x)), m.floats(3, 3))


leaves("run-first", lambda m: m.op("RANDOM_UNIFORM", constant([3]), like="float32"))
