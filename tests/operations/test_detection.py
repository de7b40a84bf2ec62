"""The operations on boxes and regions, against NumPy and LiteRT."""

import nnshim
import numpy as np
import pytest
from flatbuffers import flexbuffers
from hypothesis import given
from hypothesis import strategies as st
from nnshim import ElementType
from operations.harness import F16, F32, FLOATS, I8, I32, U8, Data, data, to_layout
from tflite_peer import LiteRt, assert_close
from tflite_writer import Graph, Tensor, constant, write

EIGHTHS = ElementType("quint16", 0.125)
each_type = pytest.mark.parametrize("element", [*FLOATS, U8, I8])
each_layout = pytest.mark.parametrize("nchw", [False, True])


def box_type(element):
    return EIGHTHS if element.quantized else element


def as_boxes(values, element=F32):
    return Data(box_type(element).quantize(values), box_type(element))


def random_boxes(ops, element, count, size):
    return as_boxes(np.sort(ops.rng.uniform(0, size, [count, 2, 2]), 1).reshape(count, 4), element)


def assert_results(results, expected):
    for result, values in zip(results, expected, strict=True):
        element = result.element
        assert result.stored.shape == np.shape(values)
        tolerance = {F32: 1e-5, F16: 1e-3}.get(element, 0)
        np.testing.assert_allclose(result.real, values, rtol=tolerance, atol=tolerance + 0.51 * element.scale)


def iou(a, b):
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
    return shared and shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared)


def hard_nms(indices, scores, boxes, threshold):
    kept = []
    for index in sorted(indices, key=lambda i: -scores[i]):
        if all(iou(boxes[index], boxes[other]) < threshold for other in kept):
            kept.append(index)
    return kept


def transform(boxes, deltas, image_size):
    size = boxes[..., 2:] - boxes[..., :2]
    centre, half = boxes[..., :2] + size * (0.5 + deltas[..., :2]), size * np.exp(deltas[..., 2:]) / 2
    return np.concatenate([centre - half, centre + half], -1).clip(0, np.tile(image_size[..., ::-1], 2))


@each_type
@pytest.mark.parametrize("count", [0, 5])
def test_bbox_transform(ops, element, count):
    boxes, deltas = random_boxes(ops, element, count, 50), ops.random(element, [count, 8], -1, 1)
    images, sizes = data([0, 0, 1, 1, 1][:count], I32), as_boxes([[40, 60], [55, 30]], element)
    expected = transform(boxes.real[:, None], deltas.real.reshape(count, 2, 4), sizes.real[images.stored, None])
    assert_results(ops.run("AXIS_ALIGNED_BBOX_TRANSFORM", boxes, deltas, images, sizes), [expected.reshape(count, 8)])


@each_type
@pytest.mark.parametrize("kernel", [0, 1, 2])
@pytest.mark.parametrize("limit", [-1, 0, 4])
def test_box_with_nms_limit(ops, element, kernel, limit):
    scores = Data(element.quantize(ops.rng.permutation(36).reshape(12, 3) / 32), element)
    boxes, images = (
        as_boxes(random_boxes(ops, element, 36, 20).real.reshape(12, 12), element),
        np.repeat([0, 2], [7, 5]),
    )
    decay = [lambda x: x < 0.25, lambda x: 1 - x * (x >= 0.25), lambda x: np.exp(-x * x / 0.5)][kernel]
    rows = []
    for image in (0, 2):
        kept = []
        for label in (1, 2):
            places = zip(
                scores.real[images == image, label], boxes.real.reshape(12, 3, 4)[images == image, label], strict=True
            )
            pending = [(score, box) for score, box in places if score > 0.25]
            while pending:
                (score, box), *others = sorted(pending, key=lambda pair: -pair[0])
                kept.append((score, box, label, image))
                pending = [(s, b) for s, b in ((s * decay(iou(b, box)), b) for s, b in others) if s >= 0.125]
        best = sorted(kept, key=lambda row: -row[0])[: None if limit < 0 else limit]
        rows += sorted(best, key=lambda row: row[2])
    expected = [np.reshape([row[i] for row in rows], [-1, 4] if i == 1 else -1) for i in range(4)]
    results = ops.run(
        "BOX_WITH_NMS_LIMIT",
        scores,
        boxes,
        data(images, I32),
        0.25,
        limit,
        kernel,
        0.25,
        0.5,
        0.125,
        output=[element, box_type(element), I32, I32],
    )
    assert_results(results, expected)


@each_type
@each_layout
@pytest.mark.parametrize(("before", "after"), [(0, 0), (-1, 3), (9, -1)])
def test_generate_proposals(ops, element, nchw, before, after):
    scores = Data(element.quantize(ops.rng.permutation(48).reshape(2, 3, 4, 2) / 32), element)
    deltas, sizes = ops.random(element, [2, 3, 4, 8], -0.5, 0.5), as_boxes([[12, 20], [10, 15]], element)
    anchor_type = ElementType("qsymm16", 0.125) if element.quantized else element
    anchors = Data(anchor_type.quantize([[-2, -2, 4, 4], [0, -1, 3, 7]]), anchor_type)
    grid = np.tile(np.dstack(np.meshgrid(np.arange(4) * 5, np.arange(3) * 4)), 2)[:, :, None] + anchors.real
    expected = [[], [], []]
    for image in range(2):
        boxes = transform(grid.reshape(-1, 4), deltas.real[image].reshape(-1, 4), sizes.real[image])
        ranks = scores.real[image].ravel()
        best = np.argsort(-ranks)[: before if before > 0 else None]
        large = [i for i in best if (boxes[i, 2:] - boxes[i, :2]).min() > 2]
        for index in hard_nms(large, ranks, boxes, 0.25)[: after if after > 0 else None]:
            for column, value in zip(expected, (ranks[index], boxes[index], image), strict=True):
                column.append(value)
    maps = [Data(to_layout(x.stored, nchw), element) for x in (scores, deltas)]
    results = ops.run(
        "GENERATE_PROPOSALS",
        *maps,
        anchors,
        sizes,
        4.0,
        5.0,
        before,
        after,
        0.25,
        2.0,
        nchw,
        output=[element, box_type(element), I32],
    )
    assert_results(results, expected)


@each_layout
def test_heatmap_finds_the_top_of_a_quadratic(ops, nchw):
    y, x = np.indices([6, 6])
    tops = [(2.3, 3.1), (1.4, 2.0)]
    heatmaps = np.dstack([5 - (x - a) ** 2 - 2 * (y - b) ** 2 + 0.5 * (x - a) * (y - b) for a, b in tops] + [0 * x + 7])
    results = ops.run("HEATMAP_MAX_KEYPOINT", data(to_layout(heatmaps[None], nchw)), data([[10, 20, 22, 26]]), nchw)
    assert_results(results, [[[5, 5, 7]], [(np.array([*tops, (0, 0)]) + 0.5) * [2, 1] + [10, 20]]])


def check_regions(ops, operation, element, nchw, pool, *samples):
    features, regions = ops.random(element, [2, 6, 8, 3]), random_boxes(ops, element, 5, 12)
    images = data([0, 0, 1, 1, 1], I32)
    pooled = [pool(features.real[i], box / [4, 2, 4, 2]) for i, box in zip(images.stored, regions.real, strict=True)]
    features = Data(to_layout(features.stored, nchw), element)
    results = ops.run(operation, features, regions, images, 2, 3, 2.0, 4.0, *samples, nchw)
    assert_results(results, [to_layout(np.array(pooled), nchw)])


@each_type
@each_layout
def test_roi_pooling(ops, element, nchw):
    def pool(image, box):
        def bins(first, last, count):
            edges = np.linspace(int(first + 0.5), int(last + 0.5) + 1, count + 1)
            return [slice(int(edges[i]), int(np.ceil(edges[i + 1]))) for i in range(count)]

        parts = [[image[ys, xs] for xs in bins(*box[::2], 3)] for ys in bins(*box[1::2], 2)]
        return [[part.max((0, 1)) if part.size else np.zeros(3) for part in row] for row in parts]

    check_regions(ops, "ROI_POOLING", element, nchw, pool)


@each_type
@each_layout
@pytest.mark.parametrize("samples", [(0, 0), (3, 2)])
def test_roi_align(ops, element, nchw, samples):
    def weights(first, last, count, each, size):
        """Each pixel's share in each bin."""
        length = max(last - first, 1)
        each = each or int(np.ceil(length / count))
        points = np.minimum(first + (np.arange(count * each) + 0.5) * length / (count * each), size - 1)
        return (1 - abs(points[:, None] - np.arange(size))).clip(0).reshape(count, each, size).mean(1)

    def pool(image, box):
        return np.einsum(
            "iy,jx,yxc->ijc", weights(*box[1::2], 2, samples[0], 6), weights(*box[::2], 3, samples[1], 8), image
        )

    check_regions(ops, "ROI_ALIGN", element, nchw, pool, *samples)


@pytest.mark.parametrize("operation", ["ROI_ALIGN", "ROI_POOLING"])
@pytest.mark.parametrize(
    ("region", "image", "message"),
    [
        ([0, 0, 1, 1], 1, "index 1 is out of range"),
        ([0, 0, 1, 1], -1, "index -1 is out of range"),
        ([2, 0, 1, 1], 0, "expected x1 <= x2"),
        ([0, np.nan, 1, 1], 0, "expected x1 <= x2"),
        ([-1, 0, 1, 1], 0, "leaves the 4x4 features"),
        ([0, 0, np.inf, 1], 0, "leaves the 4x4 features"),
    ],
)
def test_a_stray_region_is_an_error(ops, operation, region, image, message):
    with pytest.raises(nnshim.Error, match=message):
        ops.run(operation, ops.random(F32, [1, 4, 4, 1]), data([region]), data([image], I32), 2, 2, 1.0, 1.0)


def test_roi_align_refuses_endless_sampling(ops):
    with pytest.raises(nnshim.Error, match="sampling points"):
        ops.run("ROI_ALIGN", data([[[[1]]]]), data([[0, 0, 1, 1]]), data([0], I32), 2, 2, 1.0, 1.0, 2**30, 2**30)


@pytest.mark.parametrize("element", FLOATS)
@pytest.mark.parametrize(("regular", "per_box"), [(True, 2), (False, 1), (False, 2), (False, 5)])
@pytest.mark.parametrize("label_background", [False, True])
def test_detection_postprocessing(ops, element, regular, per_box, label_background):
    scores = data(ops.rng.permutation(64).reshape(2, 8, 4) / 64, element)
    deltas, anchors = ops.random(element, [2, 8, 6]), ops.random(element, [8, 4], 0.25, 1)
    rows = 5 if regular else 5 * per_box
    expected = [np.zeros([2, rows]), np.zeros([2, rows, 4]), np.zeros([2, rows]), np.zeros(2)]
    for image, table in enumerate(scores.real[..., 1:]):
        centre = anchors.real[:, :2] + anchors.real[:, 2:] * deltas.real[image, :, :2] / [10, 8]
        half = anchors.real[:, 2:] * np.exp(deltas.real[image, :, 2:4] / [5, 4]) / 2
        boxes = np.hstack([centre - half, centre + half])

        def survivors(column, boxes=boxes):
            return hard_nms(np.flatnonzero(column > 0.75), column, boxes, 0.25)

        if regular:
            found = [(box, label) for label in range(3) for box in survivors(table[:, label])[:2]]
            found = sorted(found, key=lambda place: -table[place])[:5]
        else:
            found = [(box, label) for box in survivors(table.max(1))[:5] for label in np.argsort(-table[box])[:per_box]]
        for row, (box, label) in enumerate(found):
            for output, value in zip(expected, (table[box, label], boxes[box], label + label_background), strict=False):
                output[image, row] = value
        expected[3][image] = len(found)
    options = 10.0, 8.0, 5.0, 4.0, regular, 5, per_box, 2, 0.75, 0.25, label_background
    assert_results(ops.run("DETECTION_POSTPROCESSING", scores, deltas, anchors, *options), expected)


def test_nnapi_drops_what_equals_a_threshold(ops):
    anchors = data([[0, 0, 2, 2], [0, 0, 1, 2], [9, 9, 1, 1]])  # the first two overlap by a half
    scores, options = data([[[0, 0.9], [0, 0.8], [0, 0.25]]]), (1.0, 1.0, 1.0, 1.0, False, 3, 1, 1, 0.25, 0.5, False)
    *_, count = ops.run("DETECTION_POSTPROCESSING", scores, data(np.zeros([1, 3, 4])), anchors, *options)
    assert count.stored == 1


@pytest.mark.parametrize("regular", [False, True])
def test_nan_scores_and_boxes_give_a_defined_result(ops, regular):
    scores = np.full([1, 3, 9], np.nan)
    scores[0, 0, 7], scores[0, 2, 1] = 0.5, 0.75
    deltas, options = data(np.full([1, 3, 4], np.nan)), (1.0, 1.0, 1.0, 1.0, regular, 3, 1, 1, 0.0, 0.5, False)
    best, _, labels, count = ops.run("DETECTION_POSTPROCESSING", data(scores), deltas, data(np.ones([3, 4])), *options)
    assert (best.stored.tolist(), labels.stored.tolist(), count.stored) == ([[0.75, 0.5, 0]], [[0, 6, 0]], 2)


@given(
    anchors=st.integers(1, 60),
    classes=st.integers(1, 40),
    background=st.booleans(),
    dtype=st.sampled_from(["float32", "uint8"]),
    regular=st.booleans(),
    per_box=st.integers(1, 3),
)
def test_tflite_postprocessor_matches_litert(anchors, classes, background, dtype, regular, per_box):
    rng, graph = np.random.default_rng(anchors), Graph()
    per_box = min(per_box, classes) if dtype == "float32" else 1  # among equal scores, LiteRT's order is arbitrary

    def draw(shape, low, scale, zero_point=0):
        stored = rng.uniform(low, 256, shape)
        if dtype == "float32":
            return constant((stored - zero_point) * scale, dtype)
        return constant(stored, dtype, scale=scale, zero_point=zero_point)

    tensors = [draw([1, anchors, 4], 0, 0.02, 128), draw([1, anchors, classes + background], 0, 1 / 256)]
    inputs = [graph.input(Tensor(dtype, x.shape, x.scale, x.zero_point)) for x in tensors]
    options = {"y_scale": 10.0, "x_scale": 8.0, "h_scale": 5.0, "w_scale": 4.0, "num_classes": classes}
    options |= {"max_detections": 7, "max_classes_per_detection": per_box, "detections_per_class": 2}
    options |= {"use_regular_nms": regular, "nms_score_threshold": 0.5, "nms_iou_threshold": 0.3}
    outputs = [Tensor("float32") for _ in range(4)]
    graph.add(
        "TFLite_Detection_PostProcess",
        [*inputs, draw([anchors, 4], 64, 1 / 256)],
        outputs,
        custom=flexbuffers.Dumps(options),
    )
    model, arrays = write(graph.output(*outputs)), [x.data for x in tensors]

    *tables, count = LiteRt(model).run(*arrays)
    for table in tables:
        table[:, int(count[0]) * (1 if regular else per_box) :] = 0  # LiteRT leaves these rows unset
    for backend in nnshim.backends():
        assert_close(
            nnshim.compile(model, backends=[backend, "reference"]).run(*arrays), [*tables, count], note=backend
        )


def test_no_proposals_flow_through_a_network(ops):
    model = nnshim.Model()
    scores, deltas = model.input(F32, [1, 1, 1, 1]), model.input(F32, [1, 1, 1, 4])
    _, regions, images = model.generate_proposals(scores, deltas, [[0, 0, 1, 1]], [[4, 4]], 1, 1, -1, -1, 0.5, 2.0)
    model.output(model.fully_connected(model.roi_align(deltas, regions, images, 1, 1, 4.0, 4.0), np.eye(4), np.ones(4)))
    compiled = nnshim.compile(model, backends=ops.backends)
    assert compiled.run([[[[1]]]], [[[[0, 0, 0, 0]]]])[0].shape == (0, 4)
    assert compiled.run([[[[1]]]], [[[[0, 0, 2, 2]]]])[0].tolist() == [[1, 1, 3, 3]]
