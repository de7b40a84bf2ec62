# The gpu backend's tests, on Mesa's software device unless GPU_DEVICE names another.
#
#   make test-gpu              as on a recent phone: with float16, dot products and unified memory
#   make test-gpu-validation   under the validation layers, and again with only what Vulkan 1.1 promises
#   make test-gpu-conformance  every conformance case on nnshim-gpu, and on the backend alone

GPU_DEVICE ?= llvmpipe
ON_GPU = NNSHIM_GPU_DEVICE="$(GPU_DEVICE)" NNSHIM_GPU_MIN_MACS=0
GPU_TESTS = $(BIN)/pytest -q -rs --numprocesses auto tests/gpu
VALIDATED := VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC=1 \
  VK_LAYER_ENABLES=VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT

.PHONY: gpu-packages test-gpu test-gpu-validation test-gpu-conformance

gpu-packages:
	$(NEED) glslc libvulkan-dev mesa-vulkan-drivers

test-gpu: gpu-packages build .venv/installed-dev
	$(ON_GPU) NNSHIM_GPU_FEATURES=all $(GPU_TESTS)

test-gpu-validation: gpu-packages build .venv/installed-dev
	$(NEED) vulkan-validationlayers
	$(ON_GPU) $(VALIDATED) NNSHIM_GPU_FEATURES=all $(GPU_TESTS) -k "large_tiles or fusion or overlap"
	$(ON_GPU) $(VALIDATED) NNSHIM_GPU_FEATURES=none $(GPU_TESTS) -k "not conformance and not random_graphs"

test-gpu-conformance: gpu-packages build .venv/installed-dev
	$(ON_GPU) PYTHONPATH=tests $(BIN)/python -m conformance $(LIBRARY) --device nnshim-gpu
	$(ON_GPU) NNSHIM_BACKENDS=gpu PYTHONPATH=tests $(BIN)/python -m conformance $(LIBRARY) --device nnshim-cpu
