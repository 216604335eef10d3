# make run        generate text from a small model on 4-bit weights, beside bf16
# make test       the C tests, the same for Arm64 under qemu, and the Python tests
# make lint       clang-format, clang-tidy, ruff and mypy
# make sanitize   the C tests under ASan and UBSan, and those of threads under ThreadSanitizer
# make wheel      a wheel in dist/, with the code of every GPU target, and an sdist
# make test-wheel that wheel: its audits, its AMD code objects, and a run in a clean environment
# make test-source the same run after installing from the sdist, and from this checkout's git URL
# make clean      remove the builds and dist/; the Python environment stays
#
# Each installs what it needs. Any variable set with ?= may be given on the command line.

PYTHON ?= python3
VENV ?= .venv
BUILD ?= build
JOBS ?= $(shell nproc)
# Each worker loads PyTorch and some models.
PYTEST_JOBS ?= $(if $(filter 1,$(JOBS)),0,2)
WERROR ?= OFF
PROMPT ?= Explain in a few sentences why the sky is blue.
# `make run` takes the first that can be downloaded.
MODELS ?= HuggingFaceTB/SmolLM2-135M-Instruct openai-community/gpt2

LLVM := 22
TEST_GPU_TARGETS := sm_90a;ptx70;ptx80;gfx942;gfx1100

GPU_PACKAGES := clang-$(LLVM) lld-$(LLVM) llvm-$(LLVM)
SANITIZE_PACKAGES := clang-$(LLVM) llvm-$(LLVM) libclang-rt-$(LLVM)-dev
LINT_PACKAGES := clang-format-$(LLVM) clang-tidy-$(LLVM)
MPI_PACKAGES := mpich libmpich-dev openmpi-bin libopenmpi-dev iproute2
TEST_PACKAGES := abigail-tools pkgconf libsimde-dev $(MPI_PACKAGES) \
	$(if $(filter x86_64,$(shell uname -m)),intel-opencl-icd libamdhip64-dev)
ARM_PACKAGES := qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross

BIN := $(abspath $(VENV))/bin
REPORTS := $(abspath $(BUILD))/reports
PROGRAMS := $(abspath $(BUILD))/test/tests/opencl/programs
C_FILES = $(shell find include src tests examples bench -name '*.[ch]' -o -name '*.cu' -o -name '*.cpp' | sort)
export PATH := $(BIN):$(PATH)
export CMAKE_BUILD_PARALLEL_LEVEL := $(JOBS)
export PROMPT
MAKEFLAGS += --no-print-directory

# $(call package_build,FOLDER,GPU_TARGETS): pip's options for a build that is kept between runs.
package_build = --no-build-isolation --config-settings=build-dir=$(BUILD)/$(1) \
	--config-settings='cmake.define.UNMOAT_GPU_TARGETS=$(2)' \
	--config-settings=cmake.define.UNMOAT_WERROR=$(WERROR)
newest = "$$(ls -t dist/unmoat-*.$(1) | head -1)"
pip_install = $(BIN)/pip install --quiet --constraint scripts/constraints.txt
# $(call configure,FOLDER) and $(call ctest,FOLDER,STAGE)
configure = $(BIN)/cmake -S . -B $(BUILD)/$(1) -G Ninja -DUNMOAT_TESTS=ON -DUNMOAT_WERROR=$(WERROR)
ctest = $(BIN)/ctest --test-dir $(BUILD)/$(1) --parallel $(JOBS) --output-on-failure \
	--no-tests=error --output-junit $(REPORTS)/$(2)/$(1).xml

.NOTPARALLEL:
.PHONY: run test lint sanitize wheel test-wheel test-source clean set-up gpu-compilers system-packages package \
	configure-arm test-c test-arm test-python lint-format lint-tidy lint-python

run: set-up
	@if [ -e /dev/nvidiactl ] || [ -e /dev/kfd ]; then $(MAKE) gpu-compilers; fi
	@echo "Building Unmoat for this machine, and installing it with PyTorch and transformers in $(VENV)"
	@$(pip_install) $(call package_build,run,native) '.[transformers]'
	@model=$$($(BIN)/python scripts/fetch_model.py $(MODELS)) && \
		$(BIN)/unmoat generate "$$model" --prompt "$$PROMPT" --compare

test:
	@$(MAKE) --keep-going test-c test-arm test-python

lint:
	@$(MAKE) --keep-going lint-format lint-tidy lint-python

sanitize: set-up
	@scripts/install-packages $(SANITIZE_PACKAGES) $(TEST_PACKAGES)
	$(call configure,sanitize) -DCMAKE_C_COMPILER=clang-$(LLVM) -DUNMOAT_SANITIZE=ON \
		-DUNMOAT_GPU_TARGETS=none -DCMAKE_C_FLAGS_RELEASE=-O1
	$(BIN)/cmake --build $(BUILD)/sanitize
	$(call ctest,sanitize,sanitize)
	$(call configure,threads) -DCMAKE_C_COMPILER=clang-$(LLVM) -DUNMOAT_SANITIZE_THREADS=ON \
		-DUNMOAT_GPU_TARGETS=none -DCMAKE_C_FLAGS_RELEASE=-O0
	$(BIN)/cmake --build $(BUILD)/threads --target test_xla_handlers test_concurrency
	$(call ctest,threads,sanitize) --tests-regex '^(xla_handlers|concurrency)$$'

# In the tests' folder, so that the targets which they have are not compiled again.
wheel: set-up gpu-compilers
	@$(pip_install) abi3audit auditwheel build patchelf
	rm -rf $(BUILD)/untagged
	$(BIN)/pip wheel --no-deps --wheel-dir $(BUILD)/untagged $(call package_build,test,all) .
	$(BIN)/auditwheel repair --wheel-dir dist $(BUILD)/untagged/*.whl
	$(BIN)/python -m build --sdist --no-isolation --outdir dist .

test-wheel: wheel
	$(BIN)/python tests/targets/amd_code.py -$(LLVM) \
		$$(ls $(BUILD)/test/images/*.gfx* | grep -v '\.d$$')
	$(BIN)/abi3audit --strict $(call newest,whl)
	$(BIN)/python tests/targets/wheel_check.py $(call newest,whl) $(BUILD)/test/images

test-source: wheel
	$(BIN)/python tests/targets/from_source.py $(call newest,tar.gz) .

clean:
	rm -rf $(BUILD) dist

set-up:
	@scripts/set-up $(PYTHON) $(VENV)

gpu-compilers:
	@scripts/install-packages --optional $(GPU_PACKAGES)

system-packages:
	@scripts/install-packages $(sort $(GPU_PACKAGES) $(SANITIZE_PACKAGES) $(LINT_PACKAGES) \
		$(TEST_PACKAGES) $(ARM_PACKAGES))

# This also configures the C tests, in the same folder, so that GPU code is compiled once.
package: set-up
	@scripts/install-packages --optional $(TEST_PACKAGES)
	@scripts/install-packages --optional $(sort $(GPU_PACKAGES) $(SANITIZE_PACKAGES))
	@echo "Building Unmoat, and installing it with the frameworks and tools of its tests in $(VENV)"
	@$(pip_install) $(call package_build,test,$(TEST_GPU_TARGETS)) \
		--config-settings=cmake.define.UNMOAT_TESTS=ON '.[test]'

configure-arm: set-up
	@scripts/install-packages $(ARM_PACKAGES)
	$(call configure,arm) --toolchain $(CURDIR)/cmake/aarch64.cmake -DUNMOAT_GPU_TARGETS=none

test-c: package
	$(BIN)/cmake --build $(BUILD)/test
	$(call ctest,test,test)

ifeq ($(shell uname -m),aarch64)
test-arm:
	@echo "This machine is Arm64, so the C tests ran the NEON kernels themselves"
else
test-arm: configure-arm
	$(BIN)/cmake --build $(BUILD)/arm
	$(call ctest,arm,test)
endif

# With the OpenCL programs that the C tests have built, as tests/opencl sets them up.
test-python: package
	UNMOAT_CACHE_DIR=$(PROGRAMS) POCL_CACHE_DIR=$(PROGRAMS)/pocl POCL_WORK_GROUP_SPECIALIZATION=0 \
		$(BIN)/pytest --numprocesses $(PYTEST_JOBS) --dist loadfile --junitxml=$(REPORTS)/test/python.xml

lint-format:
	@scripts/install-packages $(LINT_PACKAGES)
	@clang-format-$(LLVM) --dry-run --Werror $(C_FILES) && echo "clang-format: clean"

lint-tidy: package configure-arm
	@scripts/install-packages $(LINT_PACKAGES)
	@$(BIN)/python scripts/tidy.py --clang-tidy clang-tidy-$(LLVM) --build $(BUILD)/test \
		--build $(BUILD)/arm $(filter %.c,$(C_FILES))

lint-python: package
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
