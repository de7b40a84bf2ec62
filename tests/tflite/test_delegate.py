"""The model of TFLite's NNAPI delegate. The expected verdicts are read from its source."""

import random

import nnshim
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from nnshim.clients.tflite_delegate.ranking import largest_first
from nnshim.clients.tflite_delegate.validation import NEWEST_VERSIONS
from nnshim.tflite.operators import BUILTINS
from tflite_cases import graphs
from tflite_cases.delegate import CASES, FILTER, IMAGE, RANK_5, STRIDES, file_of, ints, ones, uint8
from tflite_cases.graphs import floats
from tflite_writer import Graph, Tensor, constant, write


def letters(report):
    versions = [version for version in report.android if version.version != "12"]
    return "".join("F" if version.failure else "D" if version.partitions else "C" for version in versions)


def rules(operator):
    return {finding.id for finding in operator.barriers}


def latest(data, **options):
    return nnshim.check(data, android=13, **options).target


def chain(*names, width=2):
    graph = Graph()
    x = graph.input(floats(1, width))
    for name in names:
        x = graph.add(name, [x], floats(1, width))
    return graph.output(x)


@pytest.mark.parametrize(("verdicts", "rule", "name", "inputs", "output", "options"), CASES, ids=[c[2] for c in CASES])
def test_one_operator(verdicts, rule, name, inputs, output, options):
    report = nnshim.check(file_of(name, inputs, output, **options))
    (operator,) = report.operators
    assert letters(report) == verdicts
    assert not rule or rule in rules(operator)
    assert all(finding.id for finding in operator.barriers)
    for version in report.android:
        assert report.fits(version.version) == bool(version.partitions)
        assert version.at_fault == ((0,) if version.failure else ())


def test_every_builtin_that_the_delegate_maps_is_imported():
    assert len(NEWEST_VERSIONS) == 94
    assert NEWEST_VERSIONS.keys() <= BUILTINS.keys()


@pytest.mark.parametrize(("name", "fix"), [("FlexErf", "SELECT_TF_OPS"), ("edgetpu-custom-op", "Edge TPU")])
def test_a_well_known_custom_operator_has_advice(name, fix):
    (operator,) = nnshim.check(file_of(name, [floats(2)], floats(2), custom=b"")).operators
    assert fix in operator.barriers[0].fix


def test_a_custom_operator_does_not_pass_for_a_builtin():
    assert letters(nnshim.check(file_of("RELU", [floats(2)], floats(2), custom=b""))) == "CCCCC"


@pytest.mark.parametrize("name", sorted(NEWEST_VERSIONS))
def test_a_malformed_operator_gets_a_verdict(name):
    rng = random.Random(name)
    for _ in range(6):
        choices = [floats(), floats(2), floats(*IMAGE), uint8(2, 2), ints(0), constant([7, -9]), ones(2, 2), None]
        inputs = [floats(*IMAGE), *rng.choices(choices, k=rng.choice([0, 1, 2, 4, 19]))]
        report = nnshim.check(file_of(name, inputs, [floats(*IMAGE[: rng.randrange(5)])]))
        assert len(letters(report)) == 5
        assert name in repr(report) or report.fits(level=1)


# Partitions


def test_the_limit_keeps_the_partitions_with_the_most_operators():
    data = write(chain("RELU", "CEIL", *["RELU"] * 2, "CEIL", *["RELU"] * 3, "CEIL", *["RELU"] * 2))
    assert latest(data).partitions == ((2, 3), (5, 6, 7), (9, 10))
    assert latest(data, max_partitions=1).partitions == ((5, 6, 7),)
    assert len(latest(data, max_partitions=0).partitions) == latest(data).partitions_found == 4
    with pytest.raises(nnshim.InvalidError, match="max_partitions"):
        latest(data, max_partitions=-1)


def test_equal_partitions_rank_as_in_gnu_sort():
    """The orders are those that libstdc++ 12 gives."""
    assert largest_first([(n,) for n in range(16)])[:3] == [(0,), (1,), (2,)]
    assert largest_first([(n,) for n in range(20)])[:3] == [(10,), (19,), (18,)]
    rng = random.Random(0)
    for count in range(80):
        partitions = [(n,) * rng.randint(1, 4) for n in range(count)]
        ranked = largest_first(partitions)
        assert sorted(ranked) == partitions
        assert [*map(len, ranked)] == sorted(map(len, partitions), reverse=True)


def fault_in_a_small_partition():
    graph = chain(*["RELU", "RELU", "CEIL"] * 3)
    x = graph.add("RESHAPE", [graph.outputs[0], [1, 1, 1, 1, 2]], floats(1, 1, 1, 1, 2))
    graph.output(graph.add("LOGISTIC", [x], floats(1, 1, 1, 1, 2)))
    return write(graph)


def test_a_partition_that_is_dropped_can_still_fail_the_model():
    """Each one is built to ask the driver about it, unless NNAPI's CPU device stands by."""
    assert latest(fault_in_a_small_partition()).at_fault == (10,)
    assert len(latest(fault_in_a_small_partition(), nnapi_cpu=True).partitions) == 3


def test_the_cpu_device_is_spared_some_operators():
    data = file_of("MUL", [uint8(2), uint8(2)], uint8(2), version=3)
    assert latest(data).partitions
    assert not latest(data, nnapi_cpu=True).partitions


def test_options_need_a_client_that_has_them():
    model = nnshim.Model()
    model.output(model.relu(model.input("float32", [2])))
    with pytest.raises(nnshim.InvalidError, match="options do not apply"):
        nnshim.check(model, max_partitions=1)


def streaming(layers):
    """Each layer reads a variable of its own, and assigns it."""
    graph, start = Graph(), Graph()
    graph.add("CALL_ONCE", [], [], init_subgraph_index=1)
    x = graph.input(floats(1, 2))
    for layer in range(layers):
        handle, first = (
            g.add("VAR_HANDLE", [], Tensor("resource", ()), shared_name=f"v{layer}") for g in (graph, start)
        )
        start.add("ASSIGN_VARIABLE", [first, ones(1, 2)], [])
        x = graph.add("ADD", [x, graph.add("READ_VARIABLE", [handle], floats(1, 2))], floats(1, 2))
        graph.add("ASSIGN_VARIABLE", [handle, x], [])
    return write(graph.output(x), start)


def test_operators_with_side_effects_keep_their_order():
    assert latest(streaming(3)).partitions == ((3,), (7,), (11,))


def test_a_result_within_a_partition_may_declare_another_scale():
    graph = Graph()
    x = graph.add("RELU", [graph.input(uint8(2))], uint8(2, scale=0.25))
    assert latest(write(graph.output(graph.add("DEQUANTIZE", [x], floats(2))))).partitions == ((0, 1),)


def test_the_operator_that_needs_a_version_is_blamed_for_it():
    graph = Graph()
    x = graph.input(floats(*IMAGE))
    for weights in (ones(*FILTER), ones(2, 1, 1, 1), ones(*FILTER)):
        x = graph.add("CONV_2D", [x, weights, ones(2)], floats(*IMAGE), version=6, **STRIDES)
    first, grouped, _ = nnshim.check(write(graph.output(x))).operators
    assert "version/CONV_2D/groups" in rules(grouped)
    assert [f.value for f in first.barriers if f.id.startswith("shared")] == ["6 only because of #1, which has groups"]


# Weights that are unpacked


def with_half_weights(name, blocks=1, between="CEIL"):
    graph = Graph()
    x = graph.input(floats(2, 2))
    for block in range(blocks):
        x = graph.add(between, [x], floats(2, 2)) if block else x
        weights = graph.add("DEQUANTIZE", [ones(2, 2, dtype="float16")], floats(2, 2), version=3)
        x = graph.add(name, [x, weights], floats(2, 2))
    return write(graph.output(x))


def test_float16_weights_are_judged_in_place_of_their_dequantize():
    assert latest(with_half_weights("ADD")).partitions == ((1,),)
    report = nnshim.check(with_half_weights("BATCH_MATMUL"))
    assert letters(report) == "CCCCC"
    assert "float16-weights" in rules(report.operators[1])


def test_float16_weights_are_not_restored_for_a_dropped_partition():
    assert len(latest(with_half_weights("ADD", blocks=3)).partitions) == 3
    assert "limit on partitions" in latest(with_half_weights("ADD", blocks=4)).failure
    assert len(latest(with_half_weights("ADD", blocks=4), max_partitions=4).partitions) == 4


def with_sparse_weights(name):
    graph = Graph()
    x = graph.add("RELU", [graph.input(floats(*IMAGE))], floats(*IMAGE))
    shape, options = (FILTER, STRIDES) if name == "CONV_2D" else ((2, 8), {})
    layout = schema.SparsityParametersT([*range(len(shape))], [], [schema.DimensionMetadataT(0, n) for n in shape])
    weights = graph.add("DENSIFY", [ones(*shape, sparsity=layout)], floats(*shape))
    y = graph.add(name, [x, weights, ones(2)], floats(*IMAGE if options else (1, 2)), **options)
    return graph.output(y)


def test_sparse_weights_are_expanded_only_for_a_convolution():
    assert latest(write(with_sparse_weights("CONV_2D"))).partitions == ((0, 2),)
    assert latest(write(with_sparse_weights("FULLY_CONNECTED"))).at_fault == (2,)


def test_a_densify_apart_from_its_reader_gets_a_warning():
    graph = with_sparse_weights("CONV_2D")
    assert not latest(write(graph)).note
    inputs = graph.operators[2][2]
    inputs[0] = graph.add("CEIL", [inputs[0]], floats(*IMAGE))
    graph.operators[2:] = reversed(graph.operators[2:])
    assert "wrong" in latest(write(graph)).note


# Dynamic-sized tensors


def flatten(join):
    """Keras joins the batch and the rest with PACK, which TFLite does not compute ahead."""
    graph = Graph()
    x = graph.input(floats(1, 2, 3, flexible=(0,)))
    is_scalar = join == "PACK"
    sliced = [graph.add("SHAPE", [x], ints(3), out_type=2), [0], [1], [1]]
    batch = graph.add("STRIDED_SLICE", sliced, ints(*() if is_scalar else (1,)), shrink_axis_mask=int(is_scalar))
    options = {"values_count": 2} if is_scalar else {"axis": 0}
    shape = graph.add(join, [batch, 6 if is_scalar else [6]], ints(2), **options)
    y = graph.add("RESHAPE", [x, shape], floats(1, 6, flexible=(0,)))
    return write(graph.output(graph.add("RELU", [y], floats(1, 6, flexible=(0,)))))


def test_a_computed_shape_fails_unless_tflite_computes_it_ahead():
    report = nnshim.check(flatten("PACK"), android=11)
    assert report.target.at_fault == (3,)
    assert not report
    assert report.target.partitions == ()
    assert latest(flatten("CONCATENATION")).partitions == ((4,),)


# Subgraphs


def loop(limit=5, step="FULLY_CONNECTED", shape=(1, 4)):
    main, condition, body = Graph(), Graph(), Graph()
    (i, _, n), (j, x, m) = ([g.input(t) for t in (ints(), floats(*shape), ints())] for g in (condition, body))
    condition.output(condition.add("LESS", [i, n], Tensor("bool", ())))
    y = body.add(step, [x, ones(4, 4), None] if step == "FULLY_CONNECTED" else [x], floats(*shape))
    body.output(body.add("ADD", [j, 1], ints()), y, m)
    inputs = [0, main.input(floats(*shape)), limit or main.input(ints())]
    results = main.add("WHILE", inputs, [ints(), floats(*shape), ints()], cond_subgraph_index=1, body_subgraph_index=2)
    return write(main.output(results[1]), condition, body)


def test_a_loop_counts_each_pass_and_its_body_is_delegated():
    report = nnshim.check(loop(), android=13)
    assert (report.macs, report.macs_known) == (5 * 16, True)
    assert (report.target.partitions, report.target.inner_partitions, report.target.macs_delegated) == ((), 2, 80)


def test_a_loop_that_grows_a_tensor_fails():
    report = nnshim.check(graphs.growing_loop(), android=13)
    assert "dynamic/control-flow" in rules(report.operators[report.target.at_fault[0]])
    assert not latest(graphs.branch()).failure


def test_a_loop_with_no_fixed_count_has_unknown_work():
    assert not nnshim.check(loop(limit=None)).macs_known
    assert nnshim.check(loop(limit=None, step="RELU")).macs_known


def test_a_fault_in_a_subgraph_is_laid_to_its_caller():
    target = latest(loop(step="LOGISTIC", shape=RANK_5))
    assert target.at_fault == (0,)
    assert target.failure.startswith("#0 LOGISTIC of subgraph 2")


def two_signatures():
    good, bad = chain("RELU"), Graph("encode")
    good.signature = "decode"
    return write(good, bad.output(bad.add("TANH", [bad.input(floats(*RANK_5))], floats(*RANK_5))))


def test_a_fault_in_another_signature_fails_this_one():
    report = nnshim.check(two_signatures(), android=13)
    assert (report.signature, report.signatures) == ("decode", ("decode", "encode"))
    assert "of signature 'encode'" in report.target.failure
    assert "This is the signature 'decode'; the file also has 'encode'" in str(report)
    assert "At fault is #0 TANH of signature 'encode'" in str(report)
    assert not report


def test_work_is_counted_where_an_operator_cannot_be_imported():
    weights = Tensor("bfloat16", (3, 4), data=np.zeros(12, np.uint16))
    report = nnshim.check(file_of("FULLY_CONNECTED", [floats(2, 4), weights, None], floats(2, 3)))
    assert (report.runs, report.macs, report.macs_known) == (False, 24, True)
    assert not nnshim.check(file_of("Unheard", [floats(2)], floats(2), custom=b"")).macs_known
