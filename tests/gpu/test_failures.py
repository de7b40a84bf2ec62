"""Each test is a process of its own, whose Vulkan loader fails on request."""

import os
import textwrap

import pytest

PRELUDE = """
import ctypes, os, nnshim, numpy as np, pytest

def knob(name, kind=ctypes.c_int):
    return kind.in_dll(ctypes.CDLL("libvulkan.so.1"), name)

rng = np.random.default_rng(0)
x, weights = rng.normal(size=(2, 512)).astype("f"), rng.normal(0, 0.01, (512, 512)).astype("f")

def compiled(backends=("gpu",), rows=2):
    model = nnshim.Model()
    y = model.input("float32", (rows, 512))
    for _ in range(2):
        y = model.fully_connected(y, model.constant(weights), model.constant(np.zeros(512, "f")))
    return nnshim.compile(model, backends=backends)

def check(model, x=x):
    np.testing.assert_allclose(model.run(x)[0], x @ weights.T @ weights.T, atol=1e-5)
"""


@pytest.fixture
def run(behind_faulty_loader):
    return lambda script, **variables: behind_faulty_loader(PRELUDE + textwrap.dedent(script), **variables)


def test_any_allocation_may_fail_and_nothing_leaks(run):
    run("""
        for failing in range(1, 100):
            knob("failing_allocation").value = failing
            try:
                check(compiled())
                break
            except Exception as error:
                assert "the GPU cannot allocate" in str(error) and "out of memory" in str(error), error
            finally:
                assert knob("live_allocations").value == 0
        assert 4 < failing < 99
    """)


def test_a_lost_device_fails_its_models_and_is_opened_again(run):
    run("""
        first, second = compiled(), compiled()
        knob("losing_submission").value = 1
        for model in (first, second, first):
            with pytest.raises(Exception, match="the device is lost; compile again"):
                model.run(x)
        check(compiled())
    """)


def test_a_driver_that_computes_wrongly_is_refused(run):
    run("""
        knob("drops_dispatches").value = 1
        with pytest.raises(Exception, match="computes a known result wrongly"):
            compiled()
    """)


def test_new_shapes_share_the_weights_on_the_device(run):
    run("""
        model, allocated = compiled(rows=None), knob("allocated_bytes", ctypes.c_longlong)
        check(model)
        before = allocated.value
        check(model, np.tile(x, (3, 1)))
        assert 0 < allocated.value - before < weights.nbytes / 4
    """)


def test_the_child_of_a_fork_falls_back_rather_than_hang(run):
    run("""
        model = compiled()
        if os.fork() == 0:
            with pytest.raises(Exception, match="after a fork"):
                model.run(x)
            del model
            check(compiled(["gpu", "cpu"]))
            os._exit(0)
        assert os.wait()[1] == 0
        check(model)
    """)


@pytest.mark.skipif("validation" not in os.environ.get("VK_INSTANCE_LAYERS", ""), reason="needs the validation layers")
def test_the_validation_layers_notice_a_missing_barrier(run, capfd):
    run('knob("drops_barriers").value = 1; compiled().run(x)')
    assert "SYNC-HAZARD" in capfd.readouterr().out


def test_vulkan_is_not_loaded_unless_it_is_asked_for(run):
    run("""
        check(compiled(["cpu"]))
        assert "vulkan" not in open("/proc/self/maps").read()
    """)


@pytest.mark.parametrize(
    ("variables", "reason"),
    [
        ({"NNSHIM_GPU_DEVICE": "no such"}, "NNSHIM_GPU_DEVICE is 'no such', but the devices are"),
        ({"VK_ICD_FILENAMES": "none.json", "VK_DRIVER_FILES": "none.json"}, "no driver for Vulkan 1.1 is installed"),
        ({"NNSHIM_GPU_FEATURES": "some"}, "expected none, fast or all"),
    ],
)
def test_one_line_says_what_is_missing(run, variables, reason):
    script = f"""
        assert "gpu" not in nnshim.backends()
        with pytest.raises(Exception) as caught:
            compiled(["gpu", "cpu"])
        assert {reason!r} in str(caught.value) and len(str(caught.value).splitlines()) == 1
    """
    run(script, **variables)
