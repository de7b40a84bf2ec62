# Each target installs the system packages that it lacks, makes .venv, and builds what has changed.
#
#   make demo [MODEL=file]  check, run and time a model
#   make test               the C++ and Python tests
#   make lint               ruff, mypy, clang-format and clang-tidy
#   make bench              speed beside LiteRT, the cost of an execution, and scaling
#   make test-wheel         build a wheel from the sdist, audit it, and run it in a clean environment
#   make sanitize           the C++ tests under ASan, UBSan and TSan; the conformance cases under the first two
#   make fuzz               each way in, under ASan and UBSan, for FUZZ_SECONDS; or fuzz-armnn, fuzz-capi, fuzz-tflite
#   make test-arm           the C++ tests on emulated Arm cores; see cmake/cross.mk

PYTHON ?= python3
MODEL ?= build/demo.armnn
FUZZ_SECONDS ?= 1200
WERROR ?= OFF
NNSHIM_TEST_DATA ?= ../shared
export NNSHIM_TEST_DATA

BIN := .venv/bin
BUILD := build/release
NEED := @scripts/need-packages
# Each release of these formats and judges a little differently. Clang-tidy 22 passes over system headers, which makes
# it three times quicker than 14.
CLANG_FORMAT ?= clang-format-14
CLANG_TIDY ?= clang-tidy-22

.DEFAULT_GOAL := build
.DELETE_ON_ERROR:
.NOTPARALLEL:
.PHONY: packages build build-tests demo test lint bench test-wheel sanitize clean
.PHONY: build-fuzz fuzz fuzz-armnn fuzz-capi fuzz-tflite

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
	@ln -srf $(BUILD)/cpp/bindings/_core.*.so $(BUILD)/cpp/capi/libneuralnetworks.so python/nnshim

build-tests: build .venv/installed-dev
	cmake --build $(BUILD)

demo: build
	$(BIN)/python examples/make_demo_model.py build/demo.armnn
	$(BIN)/nnshim check "$(MODEL)"
	$(BIN)/nnshim run "$(MODEL)"
	$(BIN)/nnshim bench "$(MODEL)"

# Only the report's page needs Chromium. Where apt has none, its tests skip; under CI that is a failure.
test: build-tests
	$(NEED) chromium || test -z "$$CI"
	ctest --test-dir $(BUILD) --output-on-failure --parallel $$(nproc)
	$(BIN)/pytest -q -rs --numprocesses auto

SOURCES = $(shell find cpp android benchmarks examples tests -name '*.cpp' -o -name '*.h' -o -name '*.c')
lint: build .venv/installed-dev
	$(NEED) $(CLANG_FORMAT) $(CLANG_TIDY)
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	@echo $(CLANG_FORMAT); $(CLANG_FORMAT) --dry-run --Werror $(SOURCES)
	$(BIN)/python scripts/tidy.py $(CLANG_TIDY) $(BUILD)

bench: build-tests
	$(BIN)/python benchmarks/peers.py --chart build/speed.svg
	$(BIN)/python benchmarks/client_forms.py
	$(BUILD)/benchmarks/nnshim_execution_overhead
	$(BIN)/python benchmarks/scaling.py

test-wheel: .venv/installed-dev
	rm -rf dist build/wheel-venv
	$(BIN)/python -m build --outdir dist .
	$(BIN)/auditwheel show dist/*.whl
	$(PYTHON) -m venv build/wheel-venv
	build/wheel-venv/bin/pip install --quiet dist/*.whl
	build/wheel-venv/bin/python examples/make_demo_model.py build/demo.armnn
	build/wheel-venv/bin/nnshim check build/demo.armnn
	build/wheel-venv/bin/nnshim run build/demo.armnn

# Python is not built with ASan, so its runtime is preloaded, and Python's own leaks are let be.
with_asan = LD_PRELOAD="$$($(1) -print-file-name=$(2)) $$($(1) -print-file-name=libstdc++.so)" \
  ASAN_OPTIONS=detect_leaks=0
sanitize: .venv/installed
	for preset in asan tsan; do \
	  cmake --preset $$preset && cmake --build build/$$preset && ctest --test-dir build/$$preset --output-on-failure \
	    || exit; \
	done
	for device in nnshim-cpu nnapi-reference; do \
	  $(call with_asan,g++,libasan.so) $(BIN)/python $(NNSHIM_TEST_DATA)/tools/nnapi_cts.py \
	    build/asan/cpp/capi/libneuralnetworks.so --device $$device || exit; \
	done

build-fuzz: .venv/installed-dev
	$(NEED) clang libclang-rt-dev llvm
	cmake --preset fuzz --log-level=WARNING $(WITH_PYTHON)
	cmake --build build/fuzz --target fuzzers _core

fuzz: fuzz-armnn fuzz-capi fuzz-tflite

FUZZ := -seed=1 -max_total_time=$(FUZZ_SECONDS) -timeout=60 -verbosity=0 -print_final_stats=1 \
  -artifact_prefix=build/fuzz/
fuzz-armnn: build-fuzz
	mkdir -p build/corpus/armnn
	build/fuzz/tests/fuzz/armnn_fuzzer $(FUZZ) build/corpus/armnn $(NNSHIM_TEST_DATA)/armnn/cases tests/armnn/data

fuzz-capi: build-fuzz
	$(BIN)/python tests/fuzz/capi_seeds.py $(NNSHIM_TEST_DATA) build/corpus/capi
	build/fuzz/tests/fuzz/capi_fuzzer $(FUZZ) build/corpus/capi

fuzz-tflite: build-fuzz
	$(call with_asan,clang++,libclang_rt.asan-$$(uname -m).so) PYTHONPATH=tests $(BIN)/python \
	  tests/fuzz/tflite_mutations.py --core build/fuzz/cpp/bindings --seconds $(FUZZ_SECONDS)

clean:
	rm -rf .venv build dist python/nnshim/*.so

include cmake/cross.mk
build-arm simulate-arm test-libcxx: cross-packages
.PHONY: cross-packages
cross-packages: packages
	$(NEED) $(CROSS_PACKAGES)
