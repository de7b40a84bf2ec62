"""Which backend runs what, and in which form the weights get there."""

import nnshim
import numpy as np
import pytest
from tflite_writer import Graph, Tensor, constant, write


def test_an_unrelated_layer_on_another_backend_splits_no_fusion():
    model = nnshim.Model(extended=True)
    image, counter = model.input("float32", [1, 4, 4, 16]), model.input("int64", [1])
    y = model.conv_2d(image, np.ones((16, 1, 1, 16)), padding="same")
    model.add(counter, counter)
    model.relu(y)
    compiled = nnshim.compile(model)
    steps = {step.label: step.backend for step in compiled.profile(*compiled.sample_inputs())}
    assert steps == {"ElementwiseBinary": "reference", "Convolution2d + Activation": "cpu"}
    assert [operator.backend for operator in nnshim.check(model).operators] == ["cpu", "reference", "cpu"]


@pytest.mark.parametrize("form", ["float16", "int8", "int8 by channel"])
@pytest.mark.parametrize("name", ["FULLY_CONNECTED", "BATCH_MATMUL"])
def test_narrow_weights_are_saved_as_they_are_stored(form, name, tmp_path):
    rng, graph = np.random.default_rng(0), Graph()
    stored = rng.integers(-127, 128, (1000, 1000)).astype(form.split()[0])
    scale = {"float16": None, "int8": 0.01, "int8 by channel": rng.uniform(0.01, 0.02, 1000)}[form]
    narrow = constant(stored, scale=scale, zero_point=0 if np.ndim(scale) == 0 else [0] * 1000)
    weights = graph.add("DEQUANTIZE", [narrow], Tensor("float32", stored.shape))
    options = {"adj_y": True} if name == "BATCH_MATMUL" else {"keep_num_dims": True}
    x = graph.input(Tensor("float32", [1, 2, 1000]))
    data = write(graph.output(graph.add(name, [x, weights], Tensor("float32", [1, 2, 1000]), **options)))

    nnshim.save(data, path := tmp_path / "model.armnn")
    assert path.stat().st_size < 1.05 * len(data)
    given = rng.normal(size=x.shape).astype("float32")
    expected = given @ (stored.astype(float).T * (1 if scale is None else scale))
    for source in (data, path):
        assert nnshim.check(source).share("cpu") == 1
        np.testing.assert_allclose(nnshim.compile(source).run(given)[0], expected, atol=1e-5 * abs(expected).max())
