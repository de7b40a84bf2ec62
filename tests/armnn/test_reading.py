"""Files that no release of ours writes: unusual but valid ones, and bad ones. They are built here, field by field."""

import contextlib
import json
import random
import subprocess
import sys

import flatbuffers
import nnshim
import numpy as np
import pytest
from armnn.samples import SAMPLES, sample

ACTIVATION, CONSTANT, CONVOLUTION, INPUT, OUTPUT, RESHAPE, CONCAT = 1, 5, 6, 9, 11, 14, 41
FLOAT32, QUINT8 = np.int8(1), np.int8(6)


def build(root):
    """A list is a table's fields, a tuple a vector of tables, a complex number a Connection and an int a uint32."""
    builder, written = flatbuffers.Builder(), {}

    def write(item):
        if id(item) not in written:
            written[id(item)] = {list: table, tuple: tables, str: builder.CreateString}.get(
                type(item), builder.CreateNumpyVector
            )(item)
        return written[id(item)]

    def tables(items):
        offsets = list(map(write, items))
        builder.StartVector(4, len(offsets), 4)
        for offset in reversed(offsets):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    def table(fields):
        offsets = {slot: write(x) for slot, x in enumerate(fields) if isinstance(x, list | tuple | str | np.ndarray)}
        builder.StartObject(len(fields))
        for slot, value in enumerate(fields):
            if slot in offsets:
                builder.PrependUOffsetTRelativeSlot(slot, offsets[slot], 0)
            elif isinstance(value, complex):
                builder.PrependUint32(int(value.imag))
                builder.PrependUint32(int(value.real))
                builder.Slot(slot)
            elif value is not None:
                kinds = {np.int8: builder.PrependInt8Slot, float: builder.PrependFloat32Slot}
                kinds.get(type(value), builder.PrependUint32Slot)(slot, value, None)
        return builder.EndObject()

    builder.Finish(write(root))
    return bytes(builder.Output())


def info(*dims):
    return [np.uint32(dims), FLOAT32]


def tensor(values):
    return [info(*np.shape(values)), np.int8(3), [np.float32(values).ravel()]]


def layer(tag, index, sources, outputs, *fields, name="it"):
    inputs = tuple(x if isinstance(x, list) else [slot, complex(x)] for slot, x in enumerate(sources))
    base = [index, name, 0, inputs, tuple([slot, x] for slot, x in enumerate(outputs))]
    return [np.int8(tag), [[base, 0]] if tag in (INPUT, OUTPUT) else [base, *fields]]


def network(*layers, given=None, versions=(1, 1, 1), ids=(0,)):
    """Layer 0 is the input, and layer 1 gives the output."""
    ports = layer(INPUT, 0, [], [given or info(2)]), layer(OUTPUT, 99, [1], [])
    return build([(*ports, *layers), np.int32(ids), np.int32([0]), list(versions)])


def relu(index=1, source=0, output=None, name="it"):
    return layer(ACTIVATION, index, [source], [output or info(2)], [np.int8(3)], name=name)


def run(file, x):
    return nnshim.compile(nnshim.load(file)).run(np.float32(x))[0].tolist()


def concat(*origins):
    views = tuple([np.uint32(origin)] for origin in origins)
    joined = layer(CONCAT, 1, [0, 2], [info(1, 3)], [0, 2, 2, views])
    return network(joined, layer(CONSTANT, 2, [], [info(1, 1)], tensor([[9]])), given=info(1, 2))


def test_concat_goes_by_its_views_and_not_by_its_axis():
    assert run(concat([0, 1], [0, 0]), [[1, 2]]) == [[9, 1, 2]]


@pytest.mark.parametrize("unknown", [[None, FLOAT32, *[None] * 4, 0], [*info(0), *[None] * 5, np.array([False])]])
def test_an_output_of_unknown_shape_is_inferred(unknown):
    assert run(network(relu(output=unknown)), [-1, 2]) == [0, 2]
    with pytest.raises(nnshim.UnsupportedError, match=r"layer 0 \(Input 'it'\): dimensions are not all known"):
        nnshim.load(network(relu(), given=unknown))


def test_release_21_08_holds_weights_although_its_versions_say_otherwise():
    convolution = layer(CONVOLUTION, 1, [0], [info(1, 1, 1, 1)], [0, 0, 0, 0, 1, 1], tensor([[[[3]]]]))
    assert run(network(convolution, given=info(1, 1, 1, 1)), [[[[2]]]]) == [[[[6]]]]


def test_reshape_keeps_the_type_of_its_input():
    reshape = layer(RESHAPE, 1, [0], [[np.uint32([1, 2]), QUINT8]], [np.uint32([1, 2])])
    assert run(network(reshape), [0.5, -2]) == [[0.5, -2]]


def test_a_long_chain_that_is_stored_backwards_loads():
    chain = [relu(100 + n, 101 + n) for n in range(20_000)]
    assert run(network(relu(1, 100), *chain, relu(20_100, 0)), [-1, 2]) == [0, 2]


BAD = {
    r"layer 3 \(Activation 'it'\): input 0 depends on the layer itself": lambda: network(relu(1, 2), relu(2, 1)),
    "connection: no layer has index 5": lambda: network(relu(1, 5)),
    "index 0 has no output 1": lambda: network(relu(1, 1j)),
    "two layers have index 1": lambda: network(relu(), relu()),
    "inputIds does not list": lambda: network(relu(), ids=[4]),
    "two Input layers have layerBindingId 0": lambda: network(relu(), layer(INPUT, 2, [], [info(2)]), ids=[0, 0]),
    "layer 2: layer_type 74 is unknown": lambda: network(layer(74, 1, [0], [info(2)])),
    "weightsLayoutScheme 2 needs a newer nnshim": lambda: network(relu(), versions=(1, 2, 1)),
    r"layer 2 \(Activation 'it'\): descriptor is missing": lambda: network(layer(ACTIVATION, 1, [0], [info(2)])),
    "function 40 is unknown": lambda: network(layer(ACTIVATION, 1, [0], [info(2)], [np.int8(40)])),
    "inputSlots has no slot 0": lambda: network(relu(1, [3, 0j])),
    "input 0 has no connection": lambda: network(relu(1, [0])),
    r"dimensions \[3\], but the layer gives \[2\]": lambda: network(relu(output=info(3))),
    "dataType 11 is unknown": lambda: network(relu(output=[np.uint32([2]), np.int8(11)])),
    "past the limit": lambda: network(relu(), given=info(2**31, 2**31, 2**31)),
    r"data has 4 bytes, but float32\[2\] takes 8": lambda: network(
        layer(CONSTANT, 1, [], [info(2)], [info(2), *tensor([1])[1:]])
    ),
    "viewOrigins do not line the inputs up": lambda: concat([0, 0], [0, 1]),
    "unfolds to more than": lambda: network(*[relu(name="x" * 10_000)] * 10_000),
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_file_is_refused_with_its_cause(message):
    with pytest.raises(nnshim.Error, match=message):
        nnshim.load(BAD[message]())


def test_an_extension_of_a_later_release_is_refused_by_name(path):
    nnshim.save(sample("TopK"), path)
    with pytest.raises(nnshim.UnsupportedError, match=r"nnshim\.TopZ.*needs a newer nnshim"):
        nnshim.load(path.read_bytes().replace(b"nnshim.TopK", b"nnshim.TopZ"))


def test_a_file_past_2_gib_is_refused(path):
    with path.open("wb") as file:
        file.write(network(relu()))
        file.truncate(2**31)
    with pytest.raises(nnshim.LimitError, match="2 GiB"):
        nnshim.load(path)


def damage(file, rng):
    if rng.random() < 0.2:
        return file[: rng.randrange(len(file))]
    damaged = bytearray(file)
    for _ in range(rng.choice([1, 1, 2, 8])):
        damaged[rng.randrange(len(file))] ^= 1 << rng.randrange(8)
    return damaged


def test_damaged_files_end_in_a_result_or_an_error(shared, path):
    files = [file.read_bytes() for file in sorted((shared / "armnn/cases").glob("*.armnn"))]
    for name in SAMPLES:
        nnshim.save(sample(name), path)
        files.append(path.read_bytes())
    rng, ran = random.Random(0), 0
    for _ in range(3000):
        with contextlib.suppress(nnshim.Error):
            graph = nnshim.load(damage(rng.choice(files), rng))
            assert len(graph.nodes) == graph.core.node_count
            nnshim.save(graph, path)
            # A flipped bit can make a valid file that is honestly huge.
            if all(np.prod(tensor.shape) < 1e6 for node in graph.nodes for tensor in node.outputs) and all(
                np.prod(port.shape) < 1e6 for port in graph.inputs
            ):
                nnshim.compile(graph).run(*(np.zeros(port.shape, port.dtype) for port in graph.inputs))
                ran += 1
    assert 100 < ran < 2000


@pytest.mark.parametrize("backends", ["reference", "cpu,reference"])
def test_the_files_that_arm_nn_wrote_run_and_survive_saving(shared, backends):
    command = [sys.executable, shared / "tools/armnn_compat.py", "--backends", backends]
    count = len(json.loads((shared / "armnn/manifest.json").read_text()))
    assert subprocess.run(command, capture_output=True, text=True).stdout == f"{count} passed, 0 failed\n"
