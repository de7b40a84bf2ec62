"""Saving is atomic, and a loaded graph does not mind what happens to its file."""

import os
import resource
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import nnshim
import numpy as np
import pytest
from armnn.samples import sample
from nnshim import ElementType, Graph

SIZE = 1 << 19
ZEROS = np.zeros(SIZE, np.float32)


def adding(number):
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
    return path


def test_saving_over_the_loaded_file(saved):
    graph, before = nnshim.load(saved), saved.read_bytes()
    nnshim.save(graph, saved)
    assert saved.read_bytes() == before
    nnshim.save(adding(2), saved)
    assert (added(graph), added(saved)) == (1, 2)


@pytest.mark.parametrize("change", [cut, overwrite, Path.unlink])
def test_a_loaded_graph_does_not_need_its_file(saved, change):
    graph = nnshim.load(saved)
    change(saved)
    assert added(graph) == 1


def test_a_file_that_is_copied_over_while_it_loads_gives_a_result_or_an_error(saved):
    contents, outcomes = saved.read_bytes(), set()
    with ThreadPoolExecutor() as pool:
        writing = pool.submit(lambda: [saved.write_bytes(contents) for _ in range(200)])
        while not writing.done() or not outcomes:
            with suppress(nnshim.InvalidError):
                outcomes.add(added(saved))
    assert outcomes == {1}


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
