"""Random operands for single layers, and the check that holds `reference` to NumPy and `cpu` to `reference`."""

import ctypes
import functools
import mmap
from dataclasses import dataclass

import nnshim
import numpy as np
import pytest
from nnshim import ElementType

FLOAT, HALF, INT, LONG, BOOL = map(ElementType, ["float32", "float16", "int32", "int64", "bool"])
TUNED = [name for name in nnshim.backends() if name.startswith("cpu:")]
# Around every vector width, in lanes and in bytes.
AWKWARD = [1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 21, 31, 32, 33, 48, 63, 64, 65, 100, 129]


def seeds(count):
    """Call a test with `count` generators in turn, as its first argument."""

    def decorate(test):
        @functools.wraps(test)
        def repeat(*args, **kwargs):
            for seed in range(count):
                print(f"seed {seed}")  # pytest shows it on a failure
                test(*args, **kwargs | {"rng": np.random.default_rng(seed)})

        return pytest.mark.parametrize("rng", [None], ids=[f"{count}-seeds"])(repeat)

    return decorate


def pick(rng, options):
    return options[rng.integers(len(options))]


def quantized(rng, dtypes=("qint8", "quint8")):
    dtype = pick(rng, dtypes)
    limits = np.iinfo(ElementType(dtype).storage)
    zero_point = 0 if "symm" in dtype else int(rng.integers(limits.min, limits.max, endpoint=True))
    return ElementType(dtype, float(np.float32(rng.uniform(2, 16) / (limits.max - limits.min))), zero_point)


def real_types(rng, count):
    """All float32, or all 8-bit with scales of their own."""
    return [FLOAT] * count if rng.random() < 0.5 else [quantized(rng) for _ in range(count)]


def any_type(rng):
    return pick(rng, [FLOAT, FLOAT, HALF, INT, LONG, BOOL, quantized(rng), quantized(rng)])


def random_shape(rng, rank=None, limit=6000):
    """Mostly small. One in ten is large enough to be cut into tiles and shared among threads."""
    rank = rng.integers(1, 5) if rank is None else rank
    is_large = rng.random() < 0.1
    limit *= 12 if is_large else 1
    shape = [pick(rng, AWKWARD if rng.random() < 0.6 else AWKWARD[:4]) for _ in range(rank)]
    while np.prod(shape) > limit:
        axis = rng.integers(rank)
        shape[axis] = (shape[axis] + 1) // 2
    if is_large:
        shape[rng.integers(rank)] *= limit // int(np.prod(shape))
    return shape


@dataclass
class Operand:
    element: ElementType
    stored: np.ndarray
    is_constant: bool = False

    @property
    def reals(self):
        if self.element.quantized:
            return (self.stored.astype(np.float64) - self.element.zero_point) * self.element.scale
        return self.stored.astype(np.float64) if self.stored.dtype.kind == "f" else self.stored


def operand(rng, element, shape, is_constant=False):
    dtype = element.storage
    if dtype.kind in "iu":
        limits = np.iinfo(dtype)
        stored = rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)
    else:
        stored = rng.normal(0, 3, shape) if dtype.kind == "f" else rng.random(shape) < 0.5
    return Operand(element, np.asarray(stored, dtype), is_constant)


def at_end_of_memory(array):
    """A copy that is followed by a page which cannot be read."""
    size = (array.nbytes // mmap.PAGESIZE + 1) * mmap.PAGESIZE
    pages = np.frombuffer(mmap.mmap(-1, size + mmap.PAGESIZE), np.uint8)
    assert ctypes.CDLL(None).mprotect(ctypes.c_void_p(pages.ctypes.data + size), mmap.PAGESIZE, 0) == 0
    copy = pages[size - array.nbytes : size].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


def assert_close(actual, expected, element, what, slack=0):
    """Android's conformance tolerances, but with integers exact. `slack` adds to a float's absolute one."""
    assert actual.shape == expected.shape, what
    if actual.dtype.kind == "f":
        atol, rtol = (1e-5, 5 * 2**-23) if actual.dtype == np.float32 else (5 * 2**-10, 5 * 2**-10)
        with np.errstate(invalid="ignore"):
            wrong = ~np.isclose(actual, expected, rtol, atol + slack, equal_nan=True)
    else:
        wrong = abs(actual.astype(int) - expected) > 1 if element.quantized else actual != expected
    assert not wrong.any(), f"{what}: {actual[wrong][:4]} for {expected[wrong][:4]} at {np.argwhere(wrong)[0]}"


def check_graph(graph, arrays, *, exact=False, slack=0, tuned=True):
    """Hold every tuned backend, alone, to `reference`, whose outputs are returned."""
    arrays = [at_end_of_memory(array) for array in arrays]
    expected = nnshim.compile(graph, backends=["reference"]).run(*arrays)
    for backend in TUNED if tuned else []:
        alone, shared = (nnshim.compile(graph, backends=[backend], threads=n).run(*arrays) for n in (1, 3))
        for port, one, many, wanted in zip(graph.outputs, alone, shared, expected, strict=True):
            what = f"{backend} on {graph.nodes}"
            assert one.tobytes() == many.tobytes(), f"threads change {what}"
            assert not exact or one.tobytes() == wanted.tobytes(), what
            assert_close(one, wanted, port.element, what, slack)
    return expected


def check_layer(layer, operands, expected, output=None, *, exact=False, slack=0, tuned=True, **fields):
    """`expected` holds the real numbers of the output, or is a list with those of each."""
    graph = nnshim.Graph()
    tensors = [
        graph.constant(x.stored, x.element) if x.is_constant else graph.input(x.element, x.stored.shape)
        for x in operands
    ]
    graph.output(*graph.add_node(layer, *tensors, output=output, **fields))
    arrays = [x.stored for x in operands if not x.is_constant]
    results = check_graph(graph, arrays, exact=exact, slack=slack, tuned=tuned)
    wanted = expected if isinstance(expected, list) else [expected]
    for port, result, reals in zip(graph.outputs, results, wanted, strict=True):
        with np.errstate(over="ignore"):
            stored = port.element.quantize(reals)
        what = f"reference on {graph.nodes}"
        assert not exact or result.tobytes() == stored.tobytes(), what
        assert_close(result, stored, port.element, what)
