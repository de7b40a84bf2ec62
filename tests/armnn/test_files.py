"""Saving is atomic, loading maps the file, and neither minds what happens to the file afterwards."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import nnshim
import numpy as np
import pytest
from armnn.samples import sample
from nnshim import ElementType, Graph

SIZE = 1 << 19
ZEROS = np.zeros(SIZE, np.float32)


def adding(number):
    """Large enough for its file to be mapped."""
    graph = Graph()
    graph.output(graph.add("ElementwiseBinary", graph.input("float32", [SIZE]), ZEROS + number))
    return graph


def added(source):
    [value] = np.unique(nnshim.compile(source).run(ZEROS)[0])
    return value


def cut(path):
    os.truncate(path, 100)


def overwrite(path):
    with path.open("r+b") as file:
        file.write(b"\xff" * path.stat().st_size)


@pytest.fixture
def saved(path):
    nnshim.save(adding(1), path)
    os.utime(path, (0, 0))  # the clock that stamps files is coarse
    return path


def test_loading_copies_no_weights(saved):
    graph = nnshim.load(saved)
    address = graph.value(graph.nodes[0].inputs[1]).ctypes.data
    [mapping] = [line for line in Path("/proc/self/maps").read_text().splitlines() if line.endswith(str(saved))]
    start, end = (int(bound, 16) for bound in mapping.split()[0].split("-"))
    assert start < address < end
    assert address % 16 == 0


def test_saving_over_the_loaded_file(saved):
    graph, before = nnshim.load(saved), saved.read_bytes()
    nnshim.save(graph, saved)
    assert saved.read_bytes() == before
    nnshim.save(adding(2), saved)
    assert (added(graph), added(saved)) == (1, 2)


@pytest.mark.parametrize("change", [cut, overwrite, Path.unlink])
@pytest.mark.parametrize("backends", [["reference"], ["cpu", "reference"]])
def test_a_compiled_model_does_not_need_its_file(saved, change, backends):
    compiled = nnshim.compile(saved, backends=backends)
    change(saved)
    assert (compiled.run(ZEROS)[0] == 1).all()


@pytest.mark.parametrize("change", [cut, overwrite])
def test_a_loaded_graph_notices_that_its_file_has_changed(saved, change):
    graph = nnshim.load(saved)
    change(saved)
    for use in [nnshim.compile, nnshim.check, lambda graph: nnshim.save(graph, saved.with_name("copy.armnn"))]:
        with pytest.raises(nnshim.Error, match="has changed since it was loaded"):
            use(graph)


CUT_WHILE_IN_USE = """
import nnshim, os, sys, threading
path, use = sys.argv[1:]
graph = nnshim.load(path)
inode = f":{os.stat(path).st_ino} "

def cut_once_held():
    while not any("LEASE" in line and inode in line for line in open("/proc/locks")):
        pass
    os.truncate(path, 0)

threading.Thread(target=cut_once_held, daemon=True).start()
try:
    while True:
        nnshim.save(graph, path + ".copy") if use == "save" else getattr(nnshim, use)(graph)
except nnshim.Error as error:
    print(error)
"""


@pytest.mark.parametrize("use", ["compile", "check", "save"])
def test_cutting_a_file_waits_for_the_call_that_reads_it(path, use):
    graph = Graph()
    total = graph.input("float32", [SIZE])
    for number in range(8):
        total = graph.add("ElementwiseBinary", total, graph.add("Floor", graph.constant(ZEROS + number)))
    graph.output(total)
    nnshim.save(graph, path)
    child = subprocess.run([sys.executable, "-c", CUT_WHILE_IN_USE, path, use], capture_output=True, timeout=60)
    assert (child.returncode, b"has changed since it was loaded" in child.stdout) == (0, True)


def test_a_write_that_fails_half_way_leaves_the_old_file(saved):
    graph, limits = adding(2), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (SIZE, limits[1]))
    try:
        with pytest.raises(nnshim.FileError, match=r"cannot write .*model\.armnn"):
            nnshim.save(graph, saved)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert added(saved) == 1
    assert list(saved.parent.iterdir()) == [saved]


def test_a_process_that_dies_half_way_leaves_the_old_file(saved):
    before = saved.read_bytes()
    script = f"""
import nnshim, resource, signal, sys
save, graph = nnshim.save, nnshim.load(sys.argv[1])
signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
resource.setrlimit(resource.RLIMIT_FSIZE, ({SIZE}, {SIZE}))
save(graph, sys.argv[1])
"""
    assert subprocess.run([sys.executable, "-c", script, saved]).returncode == -signal.SIGXFSZ
    assert saved.read_bytes() == before


def test_saving_follows_a_link_and_keeps_permissions(saved):
    link = saved.with_name("a link to 模型")
    link.symlink_to(saved)
    saved.chmod(0o640)
    nnshim.save(adding(2), link)
    assert link.is_symlink()
    assert (added(saved), saved.stat().st_mode & 0o777) == (2, 0o640)


@pytest.mark.parametrize("name", ["missing/model.armnn", "."])
def test_a_path_that_cannot_be_a_file_is_an_error(tmp_path, name):
    with pytest.raises(nnshim.FileError, match="cannot write"):
        nnshim.save(sample("Floor"), tmp_path / name)
    with pytest.raises(nnshim.FileError, match="cannot read"):
        nnshim.load(tmp_path / name)


def test_a_type_that_the_format_lacks_is_refused_by_name(saved):
    graph = Graph()
    graph.output(graph.add("Quantize", graph.input("float32", [1]), output=ElementType("quint16", 0.125), name="box"))
    with pytest.raises(nnshim.UnsupportedError, match=r"Quantize 'box': .* cannot hold quint16"):
        nnshim.save(graph, saved)
    assert added(saved) == 1


def test_a_graph_past_2_gib_is_refused(path):
    graph, untouched = Graph(), np.zeros(1 << 28, np.uint8)
    for _ in range(8):
        graph.core.add_output(graph.core.add_constant(ElementType("quint8", 1), [1 << 28], untouched, ""), "", None)
    with pytest.raises(nnshim.LimitError, match="2 GiB"):
        nnshim.save(graph, path)
    assert not path.exists()
