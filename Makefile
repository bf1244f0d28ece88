# Bootstraps the dependencies and calls the CMake presets.

TOOLS := $(CURDIR)/.deps/tools/bin
export PATH := $(TOOLS):$(PATH)
PREFIX ?= $(HOME)/.local
JOBS ?= $(shell nproc)
CMAKE := "$(TOOLS)/cmake"
BUILD := $(CMAKE) --build --parallel $(JOBS) --preset
PYTHON := PYTHONPATH="$(CURDIR)/build/python" .deps/peers/bin/python

.PHONY: build install test stress fuzz test-target test-torch torch runner quickstart bench bench-torch study smollm2 cuda-bundle lint configure library clean
.NOTPARALLEL:

build: configure  ## Build the command, build/bin/lull
	$(BUILD) default

install: build  ## Install the command under PREFIX
	$(CMAKE) --install build --prefix "$(patsubst ~/%,$(HOME)/%,$(PREFIX))"

test: configure  ## Build and run the tests
	scripts/setup onnx
	$(BUILD) tests
	"$(TOOLS)/ctest" --preset default --parallel $(JOBS)

stress: configure  ## A million random calls under the sanitizers, and tensors of over 2^31 elements
	$(BUILD) stress
	LULL_STRESS_CALLS=400000 "$(TOOLS)/ctest" --preset default --parallel $(JOBS) --verbose -R Sanitizers
	LULL_HUGE=1 build/bin/library-tests --gtest_filter='Huge.*'

fuzz: build  ## Fuzz the readers of workloads, logs, winners and knobs
	scripts/fuzz

test-target: build  ## Test TARGET, under qemu if need be. SAMPLE=1 takes a subset that covers every operation
	scripts/cross test "$(TARGET)"

test-torch: torch  ## Test lull.torch. ARGS goes to pytest
	$(PYTHON) -m pytest $(ARGS)

torch: configure  ## Build lull.torch for this machine into build/python
	scripts/setup torch
	$(CMAKE) --preset default -DLULL_TORCH_PYTHON="$(CURDIR)/.deps/peers/bin/python" >/dev/null
	$(BUILD) torch

runner: configure  ## Build lull-runner for TARGET's kind of CPU
	scripts/cross runner "$(TARGET)"

quickstart: build  ## Tune briefly, emit a library, link an example to it, and compare with oneDNN
	build/bin/lull tune --workload examples/quickstart/workload.csv --budget 30s --out build/tuned --log build/quickstart.log
	$(BUILD) quickstart
	$(CMAKE) -S examples/quickstart -B build/quickstart -G Ninja --fresh -DCMAKE_PREFIX_PATH="$(CURDIR)/build/quickstart-library"
	$(CMAKE) --build build/quickstart
	build/quickstart/quickstart
	build/bin/lull-bench-quickstart --workload examples/quickstart/workload.csv --no-summary

bench: configure  ## Compare with every peer. ARGS goes to lull-bench: try ARGS=--help
	scripts/setup peers
	$(BUILD) bench
	build/bin/lull-bench --python .deps/peers/bin/python $(ARGS)

bench-torch: torch  ## Time whole models, and each row through Python beside C++
	scripts/setup peers
	$(BUILD) bench
	$(PYTHON) bench/models.py
	$(PYTHON) bench/tiny_call.py
	PYTHONPATH="$(CURDIR)/build/python" taskset -c 0 build/bin/lull-bench --python .deps/peers/bin/python --binding --threads 1

study: torch  ## Train with Hesitation and without it
	scripts/setup peers
	$(PYTHON) examples/hesitation/study.py --out build/study

smollm2: library  ## Run a real SmolLM2 layer on Lull and on PyTorch
	scripts/setup peers
	examples/smollm2/run build/library .deps/peers/bin/python

library: configure  ## Emit the library for this machine into build/library
	$(BUILD) library

cuda-bundle: configure  ## Pack the GPU tests, tuning candidates and benchmarks for a GPU machine
	$(BUILD) cuda
	scripts/cuda-bundle

lint: configure  ## Check formatting, and run clang-tidy, ruff and mypy
	scripts/setup lint torch
	scripts/lint

configure:
	@scripts/setup tools halide libraries
	@test -f build/build.ninja || $(CMAKE) --preset default

clean:
	rm -rf build
