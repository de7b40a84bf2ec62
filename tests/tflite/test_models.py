"""Trained models against LiteRT."""

import nnshim
import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from tflite_peer import BACKENDS, LiteRt, assert_close

FLOAT_MODELS = """
    deeplabv3_f32 face_detection_f16 hand_landmark_f16 mobilenet_v1_025_f32 selfie_segmentation_f16 tiny_resnet8_f32
""".split()  # noqa: SIM905
CLASSIFIERS = ["mobilenet_v2_int8", "mobilenet_v2_uint8", "tiny_kws_hybrid", "tiny_kws_int8", "tiny_vww_int8"]


@pytest.fixture
def read(shared):
    return lambda name: (shared / "models" / f"{name}.tflite").read_bytes()


@pytest.fixture
def photo(shared):
    """The photograph, as a model's first input wants it."""
    pixels = np.load(shared / "models" / "photo.npy")

    def fit(compiled):
        port = compiled.inputs[0]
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


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_quantized_classifiers(name, read, photo):
    compiled = nnshim.compile(read(name))
    (ours,), (theirs,) = compiled.run(photo(compiled)), LiteRt(read(name)).run(photo(compiled))
    assert ours.argmax() == theirs.argmax()
    # Rounding adds up from layer to layer: LiteRT's own sets of kernels lie 15 steps apart on MobileNet.
    assert_close([ours], [theirs], steps=30, share=0.05)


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


@pytest.mark.parametrize("backends", BACKENDS, ids=lambda names: names[0])
def test_movenet_finds_the_same_keypoints(backends, read, photo):
    compiled = nnshim.compile(read("movenet_lightning_int8"), backends=backends)
    ours, theirs = (model.run(photo(compiled))[0][0, 0] for model in (compiled, LiteRt(read("movenet_lightning_int8"))))
    visible = theirs[:, 2] > 0.4
    assert visible.sum() >= 5  # the face and the shoulders
    # Rounding moves this model a lot. LiteRT's other kernels put a keypoint up to 1.4 cells of the heat map from
    # where its reference kernels do, and move a score by up to 0.5.
    assert np.abs(ours - theirs)[visible, :2].max() < 1.5 / 48
    assert np.abs(ours - theirs)[visible, 2].mean() < 0.25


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
