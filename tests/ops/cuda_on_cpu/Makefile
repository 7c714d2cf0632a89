# Runs the CUDA kernels on the CPU, as they are and under ASan and UBSan. It needs Linux, GCC 12 and CUDA's headers.
# `make test-cuda-on-cpu` calls it, from the top of the checkout.
PYTHON ?= python3
HERE := tests/ops/cuda_on_cpu
OUT := build/cuda-on-cpu
NVCC := $(firstword $(wildcard $(CUDA_HOME)/bin/nvcc) nvcc)
CUDA_INCLUDE ?= $(or $(shell $(NVCC) --dryrun -x cu -c /dev/null 2>&1 | sed -n 's/.* INCLUDES="-I\([^"]*\)".*/\1/p'),$(or $(CUDA_HOME),/usr)/include)
ifeq ($(wildcard $(CUDA_INCLUDE)/cuda_bf16.h),)
$(error CUDA's headers were not found. Put nvcc on the PATH, or set CUDA_HOME or CUDA_INCLUDE)
endif

COMPILE := g++ -std=c++17 -fPIC -fno-strict-aliasing -I$(HERE) -Icsrc -isystem $(CUDA_INCLUDE) -x c++
HEADERS := $(wildcard csrc/*.h csrc/cuda/*h $(HERE)/*.h $(HERE)/cuda/*) $(HERE)/Makefile
KERNELS := $(patsubst csrc/cuda/%.cu,%.o,$(wildcard csrc/cuda/*.cu))
PYTEST := PYTHONPATH=$(OUT):$$PYTHONPATH $(PYTHON) -m pytest -q -p no:cacheprovider $(HERE)
# The fibres' stacks are not ASan's to watch; UBSan checks the bounds of local and shared arrays instead.
SANITIZE := -fsanitize=address,bounds,alignment -fno-sanitize-recover=all --param=asan-stack=0 -g1
RUNTIMES := $(foreach name,libasan.so libubsan.so libstdc++.so,$(shell g++ -print-file-name=$(name)))

.PHONY: all plain sanitized
.SECONDARY:
all: sanitized plain

plain: $(OUT)/plain/kernels.so $(OUT)/emulated_cuda.so
	LD_PRELOAD=$< $(PYTEST)

sanitized: $(OUT)/sanitized/kernels.so $(OUT)/emulated_cuda.so
	LD_PRELOAD="$(RUNTIMES) $<" ASAN_OPTIONS=detect_leaks=0:malloc_context_size=0 $(PYTEST)/test_kernels.py --capture=sys

# A library apart from the binding, since all of its thread-local data is taken for shared memory.
$(OUT)/%/kernels.so: $(addprefix $(OUT)/%/,$(KERNELS)) $(OUT)/emulator.o
	g++ -shared $^ -o $@

$(OUT)/plain/%.o: csrc/cuda/%.cu $(HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) -O1 -c $< -o $@

$(OUT)/sanitized/%.o: csrc/cuda/%.cu $(HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) -O1 -c $(SANITIZE) $< -o $@

# A shadow stack would take a switch of fibres for an attack.
$(OUT)/emulator.o: $(HERE)/emulator.cpp $(HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) -O2 -c -fcf-protection=none $< -o $@

$(OUT)/emulated_cuda.so: $(HERE)/module.cpp $(HEADERS)
	@mkdir -p $(@D)
	$(COMPILE) -shared -DMODALFW_CUDA $(shell $(PYTHON) -m pybind11 --includes) $< -o $@
