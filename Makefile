# Each target installs the system packages that it lacks, makes .venv, and builds what has changed.
#
#   make demo [MODEL=file]  check, run and time a model
#   make test               the C++ and Python tests
#   make lint               ruff, mypy, clang-format and clang-tidy
#   make bench              measure the figures of docs/performance.md, and write them there
#   make modern-models      convert today's models into MODERN_MODELS, for `make bench`; downloads several GB
#   make test-wheel         build a wheel from the sdist, audit it, and run it in a clean environment
#   make test-clients       unmodified PyTorch and TensorFlow Lite on the library; or test-pytorch, test-tflite-client
#   make sanitize           the C++ tests under ASan, UBSan and TSan; the conformance cases under the first two
#   make fuzz               each way in, under ASan and UBSan, for FUZZ_SECONDS; or fuzz-armnn, fuzz-capi, fuzz-tflite
#   make test-gpu           the gpu backend on a software device, which `make test` includes; see cmake/gpu.mk
#   make test-arm           the C++ tests on emulated Arm cores; see cmake/cross.mk
#
# All complete without the outside test data in NNSHIM_TEST_DATA, and use it if it is there. See docs/testing.md.

PYTHON ?= python3
MODEL ?= build/demo.armnn
MODERN_MODELS ?= build/modern
FUZZ_SECONDS ?= 1200
WERROR ?= OFF
NNSHIM_TEST_DATA ?= ../shared
export NNSHIM_TEST_DATA
CMAKE_CXX_COMPILER_LAUNCHER ?= $(shell command -v ccache)
export CMAKE_CXX_COMPILER_LAUNCHER

BIN := .venv/bin
BUILD := build/release
LIBRARY := $(BUILD)/cpp/capi/libneuralnetworks.so
NEED := @scripts/need-packages
# Each release of these formats and judges a little differently. Clang-tidy 22 passes over system headers, which makes
# it three times quicker than 14.
CLANG_FORMAT ?= clang-format-14
CLANG_TIDY ?= clang-tidy-22
TORCH := torch==2.13.0

.DEFAULT_GOAL := build
.DELETE_ON_ERROR:
.NOTPARALLEL:
.PHONY: packages build build-tests demo test lint bench modern-models test-wheel sanitize clean
.PHONY: test-clients test-pytorch test-tflite-client build-fuzz fuzz fuzz-armnn fuzz-capi fuzz-tflite

packages:
	$(NEED) g++ cmake ninja-build pkg-config python3-dev python3-venv libflatbuffers-dev libhwy-dev doctest-dev

# The Python package is installed in place. CMake alone builds its libraries, which `build` links into it.
INSTALL := $(BIN)/pip install --quiet -Cwheel.cmake=false -Ceditable.mode=inplace --editable
.venv/installed: pyproject.toml | packages
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet "pip>=23.1" "pybind11>=2.13"
	$(INSTALL) .
	@touch $@

.venv/installed-dev: .venv/installed
	$(INSTALL) ".[dev]"
	@touch $@

WITH_PYTHON = -DNNSHIM_PYTHON=ON -DPython_EXECUTABLE="$(CURDIR)/$(BIN)/python" \
  -Dpybind11_DIR="$$($(BIN)/python -m pybind11 --cmakedir)"
build: .venv/installed
	cmake -S . -B $(BUILD) -G Ninja --log-level=WARNING -DNNSHIM_TESTS=ON -DNNSHIM_WERROR=$(WERROR) $(WITH_PYTHON)
	cmake --build $(BUILD) --target _core neuralnetworks
	@ln -srf $(BUILD)/cpp/bindings/_core.*.so $(LIBRARY) python/nnshim

build-tests: build .venv/installed-dev
	cmake --build $(BUILD)

demo: build
	$(BIN)/python examples/make_demo_model.py build/demo.armnn
	$(BIN)/nnshim check "$(MODEL)"
	$(BIN)/nnshim run "$(MODEL)"
	$(BIN)/nnshim bench "$(MODEL)"

# Only the report's page needs Chromium. Where apt has none, its tests skip; under CI that is a failure.
test: gpu-packages build-tests test-gpu
	$(NEED) chromium || test -z "$$CI"
	ctest --test-dir $(BUILD) --output-on-failure --parallel $$(nproc)
	$(BIN)/pytest -q -rs --numprocesses auto --ignore tests/gpu

SOURCES = $(shell find cpp android benchmarks examples tests -name '*.cpp' -o -name '*.h' -o -name '*.c')
lint: build .venv/installed-dev
	$(NEED) $(CLANG_FORMAT) $(CLANG_TIDY)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	@echo $(CLANG_FORMAT); $(CLANG_FORMAT) --dry-run --Werror $(SOURCES)
	$(BIN)/python scripts/tidy.py $(CLANG_TIDY) $(BUILD)

build/models/made: benchmarks/make_models.py benchmarks/random_network.py | .venv/installed-dev
	PYTHONPATH=tests $(BIN)/python benchmarks/make_models.py $(@D)
	@touch $@

bench: build .venv/installed-dev build/models/made
	cmake --build $(BUILD) --target nnshim_execution_overhead
	PYTHONPATH=tests $(BIN)/python benchmarks/figures.py --write --modern "$(MODERN_MODELS)" $(BENCH_FLAGS)

# PyTorch goes in first and alone, so that the converters do not choose another release of it.
build/converter-venv/installed: | packages
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet $(TORCH)
	$(@D)/bin/pip install --quiet $(TORCH) litert-torch==0.10.0 litert-converter==0.5.0 ai-edge-quantizer==0.10.0 \
	  transformers==5.27.1 tensorflow-cpu==2.22.1 keras==3.16.0
	@touch $@

modern-models: build/converter-venv/installed
	build/converter-venv/bin/python benchmarks/make_modern_models.py "$(MODERN_MODELS)"

test-wheel: .venv/installed-dev
	rm -rf dist build/wheel-venv
	$(BIN)/python -m build --outdir dist .
	$(BIN)/auditwheel show dist/*.whl
	$(PYTHON) -m venv build/wheel-venv
	build/wheel-venv/bin/pip install --quiet dist/*.whl
	build/wheel-venv/bin/python examples/make_demo_model.py build/demo.armnn
	build/wheel-venv/bin/nnshim check build/demo.armnn
	build/wheel-venv/bin/nnshim run build/demo.armnn

test-clients: test-pytorch test-tflite-client

# Each client has an environment of its own.
build/pytorch-venv/installed: | packages
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet numpy $(TORCH)
	@touch $@

test-pytorch: build build/pytorch-venv/installed
	build/pytorch-venv/bin/python tests/real_clients/pytorch_client.py $(LIBRARY)

PYTHON38 ?= python3.8
build/tflite-venv/installed:
	$(PYTHON38) -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-deps numpy==1.19.5 tensorflow-cpu==2.4.2
	@touch $@

# The delegate builds what NNAPI does not allow from two models: an int8 sequence LSTM, and an int32 CONCATENATION.
CLIENT_MODELS = $(filter-out %/dtln_lstm_int8.tflite %/movenet_lightning_int8.tflite, \
  $(wildcard $(NNSHIM_TEST_DATA)/models/*.tflite))
test-tflite-client: build build/models/made
	@if $(PYTHON38) -V >/dev/null 2>&1; then \
	  $(MAKE) --no-print-directory build/tflite-venv/installed && PYTHONPATH=tests build/tflite-venv/bin/python \
	    tests/real_clients/tflite_client.py $(LIBRARY) build/models/*.tflite $(CLIENT_MODELS); \
	else echo "Skipped: TensorFlow's wheels with the NNAPI delegate need Python 3.8. Set PYTHON38 to one."; fi

# Python is not built with ASan, so its runtime is preloaded, and Python's own leaks are let be.
with_asan = LD_PRELOAD="$$($(1) -print-file-name=$(2)) $$($(1) -print-file-name=libstdc++.so)" \
  ASAN_OPTIONS=detect_leaks=0
sanitize: .venv/installed
	for preset in asan tsan; do \
	  cmake --preset $$preset && cmake --build build/$$preset && ctest --test-dir build/$$preset --output-on-failure \
	    || exit; \
	done
	for device in nnshim-cpu nnapi-reference; do \
	  $(call with_asan,g++,libasan.so) PYTHONPATH=tests $(BIN)/python -m conformance \
	    build/asan/cpp/capi/libneuralnetworks.so --device $$device || exit; \
	done

build-fuzz: build .venv/installed-dev
	$(NEED) clang libclang-rt-dev llvm
	cmake --preset fuzz --log-level=WARNING $(WITH_PYTHON)
	cmake --build build/fuzz --target fuzzers _core
	PYTHONPATH=tests $(BIN)/python tests/fuzz/seeds.py build/corpus

fuzz: fuzz-armnn fuzz-capi fuzz-tflite

FUZZ := -seed=1 -max_total_time=$(FUZZ_SECONDS) -timeout=60 -verbosity=0 -print_final_stats=1 \
  -artifact_prefix=build/fuzz/
fuzz-armnn: build-fuzz
	build/fuzz/tests/fuzz/armnn_fuzzer $(FUZZ) build/corpus/armnn tests/armnn/data \
	  $(wildcard $(NNSHIM_TEST_DATA)/armnn/cases)

fuzz-capi: build-fuzz
	build/fuzz/tests/fuzz/capi_fuzzer $(FUZZ) build/corpus/capi

fuzz-tflite: build-fuzz
	$(call with_asan,clang++,libclang_rt.asan-$$(uname -m).so) PYTHONPATH=tests $(BIN)/python \
	  tests/fuzz/tflite_mutations.py --core build/fuzz/cpp/bindings --seconds $(FUZZ_SECONDS)

clean:
	rm -rf .venv build dist python/nnshim/*.so

include cmake/gpu.mk
include cmake/cross.mk
build-arm simulate-arm test-libcxx: cross-packages
.PHONY: cross-packages
cross-packages: packages
	$(NEED) $(CROSS_PACKAGES)
