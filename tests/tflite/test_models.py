"""Trained models against LiteRT."""

import itertools

import nnshim
import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from tflite_peer import BACKENDS, LiteRt, assert_close, take_apart

FLOAT_MODELS = """
    deeplabv3_f32 face_detection_f16 hand_landmark_f16 mobilenet_v1_025_f32 selfie_segmentation_f16 tiny_resnet8_f32
""".split()  # noqa: SIM905
CLASSIFIERS = ["mobilenet_v2_int8", "mobilenet_v2_uint8", "tiny_kws_hybrid", "tiny_kws_int8", "tiny_vww_int8"]
KERNEL_SETS = [OpResolverType.BUILTIN_REF, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES, OpResolverType.AUTO]


@pytest.fixture
def read(shared):
    return lambda name: (shared / "models" / f"{name}.tflite").read_bytes()


@pytest.fixture
def photo(shared):
    """The photograph, as a model's first input wants it."""
    pixels = np.load(shared / "models" / "photo.npy")

    def fit(model):
        port = model.inputs[0]
        _, height, width, channels = port.default_shape
        rows, columns = (np.linspace(0, len(pixels) - 1, size).round().astype(int) for size in (height, width))
        image = pixels[np.newaxis, rows][:, :, columns, :channels].astype(np.int32)
        return (image / 255 if port.dtype.kind == "f" else image + np.iinfo(port.dtype).min).astype(port.dtype)

    return fit


@pytest.mark.parametrize("name", FLOAT_MODELS)
def test_float_models(name, read, photo):
    compiled = nnshim.compile(read(name))
    # Only LiteRT's default delegate has MediaPipe's custom operator.
    peer = LiteRt(read(name), OpResolverType.AUTO)
    assert_close(compiled.run(photo(compiled)), peer.run(photo(compiled)), share=1e-3)


@pytest.mark.parametrize("backends", BACKENDS, ids=lambda names: names[0])
@pytest.mark.parametrize(
    "name", [n for n in CLASSIFIERS if "hybrid" not in n] + ["movenet_lightning_int8", "ssd_mobilenet_v1_uint8"]
)
def test_each_operator_of_an_8_bit_model_is_within_a_step(name, backends, read, photo):
    data, inputs, expected = take_apart(read(name), photo(nnshim.load(read(name))))
    compiled = nnshim.compile(data, backends=backends)
    for port, ours, theirs in zip(compiled.outputs, compiled.run(*inputs), expected, strict=True):
        assert_close([ours], [theirs], steps=int(port.element.quantized), note=port.name)


def results_on_shifted(image, data):
    """The first output for several shifts of an image, from each of LiteRT's sets of kernels and each backend."""
    images = [np.roll(image, shift, axis=2) for shift in range(8)]
    models = [LiteRt(data, kernels) for kernels in KERNEL_SETS] + [nnshim.compile(data, backends=b) for b in BACKENDS]
    results = [np.float64([model.run(x)[0][0] for x in images]) for model in models]
    return results[: len(KERNEL_SETS)], results[len(KERNEL_SETS) :]


def assert_within_spread(theirs, ours):
    """Steps of rounding add up through a network, so the yardstick is how far LiteRT's own kernels lie apart."""

    def distance(a, b):
        return np.sqrt(np.mean((a - b) ** 2))

    spread = max(itertools.starmap(distance, itertools.combinations(theirs, 2)))
    for result in ours:
        assert min(distance(result, peer) for peer in theirs) <= spread


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_quantized_classifiers(name, read, photo):
    theirs, ours = results_on_shifted(photo(nnshim.load(read(name))), read(name))
    assert {result[0].argmax() for result in ours} == {theirs[0][0].argmax()}
    assert_within_spread(theirs, ours)


def test_a_flexible_batch(read, photo):
    compiled = nnshim.compile(read("tiny_resnet8_f32"))
    images = [photo(compiled), photo(compiled)[:, ::-1]]
    assert_close(compiled.run(np.concatenate(images)), [np.concatenate([compiled.run(x)[0] for x in images])])


def test_ssd_finds_the_same_objects(read, photo):
    compiled = nnshim.compile(read("ssd_mobilenet_v1_uint8"))
    ours, theirs = compiled.run(photo(compiled)), LiteRt(read("ssd_mobilenet_v1_uint8")).run(photo(compiled))
    confident = theirs[2] > 0.6
    assert confident.any()
    assert [x.shape for x in ours] == [x.shape for x in theirs]
    assert_close([x[confident] for x in ours[:3]], [x[confident] for x in theirs[:3]], share=0.03)


def test_movenet_finds_the_same_keypoints(read, photo):
    data = read("movenet_lightning_int8")
    theirs, ours = results_on_shifted(photo(nnshim.load(data)), data)
    face = slice(5)  # the photograph cuts off the body, whose keypoints are noise
    assert min(result[..., face, 2].mean() for result in theirs) > 0.3
    for columns in (slice(2), slice(2, 3)):  # positions, and scores
        assert_within_spread(*([result[..., face, columns] for result in side] for side in (theirs, ours)))


@pytest.mark.parametrize("backends", BACKENDS, ids=lambda names: names[0])
def test_the_lstm_follows_litert_for_many_steps(backends, read):
    compiled, peer = nnshim.compile(read("dtln_lstm_int8"), backends=backends), LiteRt(read("dtln_lstm_int8"))
    frames = np.random.default_rng(0).integers(-128, -100, (200, *compiled.inputs[0].default_shape), np.int8)
    outputs = [compiled.run(frame) for frame in frames]
    for frame, ours in zip(frames, outputs, strict=True):
        assert_close(ours, peer.run(frame), steps=1)
    assert not np.array_equal(compiled.run(frames[0]), outputs[0])
    compiled.reset()
    assert np.array_equal(compiled.run(frames[0]), outputs[0])
