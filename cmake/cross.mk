# As near to Android as a Linux machine gets: 64-bit Arm under QEMU, and the NDK's kind of C++ library.

CROSS_PACKAGES := g++-aarch64-linux-gnu qemu-user clang libc++-dev libc++abi-dev
# Plain NEON, dot product, and i8mm. Nothing here uses SVE or signed pointers, and QEMU is very slow at them.
ARM_CORES ?= cortex-a53 neoverse-n1 max,sve=off,pauth-impdef=on
ON_EACH_CORE = printf '%s\n' $(ARM_CORES) | xargs --verbose --max-procs=0 --replace=CORE
ARM_ROOT := $(CURDIR)/build/arm64-root

.PHONY: build-arm test-arm conformance-arm bench-arm simulate-arm test-libcxx

build-arm:
	cmake --preset aarch64
	cmake --build --preset aarch64

test-arm: build-arm
	$(ON_EACH_CORE) env QEMU_CPU=CORE ctest --test-dir build/aarch64 --output-on-failure

# The conformance runner needs Python and NumPy for Arm. APT unpacks Debian's here, and installs nothing.
ARM_APT := apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=true \
  -o Dir::State=$(ARM_ROOT)/apt -o Dir::State::status=/dev/null -o Dir::Cache=$(ARM_ROOT)/apt
$(ARM_ROOT)/unpacked:
	mkdir -p $(ARM_ROOT)/apt/lists/partial $(ARM_ROOT)/apt/archives/partial $(ARM_ROOT)/packages
	$(ARM_APT) update
	$(ARM_APT) -o Dir::Cache::archives=$(ARM_ROOT)/packages install --download-only --no-install-recommends \
	  python3-numpy libstdc++6
	for package in $(ARM_ROOT)/packages/*.deb; do dpkg-deb -x $$package $(ARM_ROOT) || exit; done
	touch $@

ARM_LIBRARIES := $(ARM_ROOT)/usr/lib/aarch64-linux-gnu
conformance-arm: build-arm $(ARM_ROOT)/unpacked
	$(ON_EACH_CORE) qemu-aarch64 -cpu CORE -L $(ARM_ROOT) \
	  -E LD_LIBRARY_PATH=$(ARM_LIBRARIES)/blas:$(ARM_LIBRARIES)/lapack -E PYTHONPATH=tests $(ARM_ROOT)/usr/bin/python3 \
	  -m conformance build/aarch64/cpp/capi/libneuralnetworks.so --entry sl --device nnshim-cpu

# Estimated cycles beside LiteRT's. See docs/arm.md.
ARM_BENCH := $(NNSHIM_TEST_DATA)/tools/arm_bench
ARM_FLOAT_MODELS ?= $(wildcard $(NNSHIM_TEST_DATA)/models/*_f32.tflite $(NNSHIM_TEST_DATA)/models/*_f16.tflite)
ARM_INT8_MODELS ?= $(patsubst %,$(NNSHIM_TEST_DATA)/models/%_int8.tflite,mobilenet_v2 movenet_lightning tiny_kws tiny_vww)
ESTIMATE_CYCLES = PATH=$(CURDIR)/$(BIN):$$PATH python $(ARM_BENCH)/arm_bench.py build/arm-bench \
  build/aarch64/benchmarks/nnshim_run_graph --core neoverse-n1 --core neoverse-v2
build/arm-bench/count_blocks.so: $(ARM_BENCH)/setup.sh
	$(NEED) llvm
	sh $< $(@D)

bench-arm: build build-arm build/arm-bench/count_blocks.so
	$(ESTIMATE_CYCLES) --float16 $(ARM_FLOAT_MODELS)
	$(ESTIMATE_CYCLES) $(ARM_INT8_MODELS)

simulate-arm:
	$(NEED) llvm-22
	$(PYTHON) benchmarks/arm_inner_loops.py

test-libcxx:
	cmake --preset libcxx
	cmake --build --preset libcxx
	ctest --test-dir build/libcxx --output-on-failure
