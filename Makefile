PYTHON ?= python3
MODEL ?=
THREADS ?=
PHRASING ?= hemisphere
SERVER ?=
ARGS ?=

BIN := .venv/bin
PIP := $(BIN)/pip install --quiet --disable-pip-version-check --constraint requirements.lock
LEAN := -DLLAVA_BUILD=OFF -DGGML_BLAS=OFF -DCMAKE_PROJECT_llama.cpp_INCLUDE='$(CURDIR)/tools/lean-build.cmake'
THREADS_FLAG := $(if $(THREADS),--threads $(THREADS))
GRID_MODEL := $(or $(MODEL),gemma-4-26b-a4b)
OUT ?= runs/$(patsubst %.gguf,%,$(notdir $(GRID_MODEL)))-$(PHRASING)-2deg
COMMITTED = $(dir $(or $(shell git ls-files 'runs/*/run.json' 2>/dev/null),$(wildcard runs/*/run.json)))
PROBES = $(dir $(or $(shell git ls-files 'runs/*/probe.json' 2>/dev/null),$(wildcard runs/*/probe.json)))

.PHONY: help setup demo full-grid test test-slow check lint audit notebooks bench bench-kernels bench-generation bench-scale bench-hosted docs

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-12s %s\n", $$1, $$2}' Makefile

setup: .venv/.engine ## Make .venv and install landwater into it

demo: .venv/.engine ## Draw a small model's Land or Water map, and audit a committed run
	rm -rf out/demo
	$(BIN)/landwater run --model smollm2-135m --step 10 --out out/demo
	$(BIN)/landwater verify runs/smollm2-135m-continents-hemisphere-10deg --model smollm2-135m --sample 20 --exact
	@printf '\nA 135M model, too small to know the world, drew out/demo/map.png, and your CPU repeated a committed run bit for bit.\n'
	@printf 'Next, a model that knows some land: $(BIN)/landwater run --model HuggingFaceTB/SmolLM3-3B --step 10 --out out/land\n'

full-grid: .venv/.engine ## The 2° grid, scores and figures (MODEL= THREADS= PHRASING= OUT= ARGS=)
	$(BIN)/landwater run --model '$(GRID_MODEL)' --phrasing $(PHRASING) --out '$(OUT)' $(THREADS_FLAG) $(ARGS)
	$(BIN)/landwater quadrants '$(OUT)'
	$(BIN)/landwater plot '$(OUT)'

# The tests share the cores, so idle threads of llama.cpp and NumPy must not spin.
# Many start a new process, which should not compile the package again.
test: .venv/.dev ## Run the tests
	$(BIN)/landwater models pull smollm2-135m
	$(BIN)/python -m compileall -q landwater
	OMP_WAIT_POLICY=passive OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal $(ARGS)

test-slow: .venv/.dev ## The tests that compile: sanitizers, Clang, emulated CPUs and a wheel
	$(BIN)/landwater models pull smollm2-135m
	$(BIN)/pytest -m slow $(ARGS)

check: lint test ## The tests, plus format, lint, types and import order; edits nothing

lint: .venv/.dev
	$(BIN)/ruff format --check .
	$(BIN)/ruff check .
	$(BIN)/mypy
	$(BIN)/lint-imports

audit: .venv/.base ## Verify the committed runs and their table; compiles nothing
	$(BIN)/landwater verify $(COMMITTED) $(PROBES)
	$(BIN)/python -m tools.generated --check $(COMMITTED)

notebooks: .venv/.dev ## Execute the notebooks; edits nothing
	PATH="$(CURDIR)/$(BIN):$$PATH" $(BIN)/jupyter execute notebooks/*.ipynb

bench: .venv/.engine ## Compare the engine with other ways of asking (MODEL= THREADS= SERVER= ARGS=)
	$(BIN)/python -m $(if $(MODEL),benchmarks.speed --model '$(MODEL)',benchmarks.suite) $(THREADS_FLAG) $(if $(SERVER),--server '$(SERVER)') $(ARGS)

bench-kernels: .venv/.engine ## Time single matrix products against this CPU's peak (ARGS=)
	$(BIN)/python -m benchmarks.kernels $(ARGS)

bench-generation: .venv/.engine ## Compare thinking in 32 lanes with one lane (ARGS=)
	$(BIN)/python -m benchmarks.generation $(ARGS)

bench-scale: .venv/.engine ## Measure memory and time on large grids, vocabularies and rasters
	$(BIN)/python -m benchmarks.scale $(ARGS)

bench-hosted: .venv/.dev ## Time 256 requests at once against a stand-in server (ARGS=)
	$(BIN)/python -m benchmarks.hosted $(ARGS)

docs: .venv/.base ## Rewrite the table of runs and the CLI reference
	$(BIN)/python -m tools.generated $(COMMITTED)

# Everything but llama.cpp, which scoring and auditing never load.
.venv/.base: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "landwater needs Python 3.11 or later; try make PYTHON=python3.11")'
	@echo "Installing the Python packages into .venv."
	@$(PYTHON) -m venv .venv
	@LANDWATER_SCORING_ONLY=1 $(PIP) --editable .
	@touch $@

.venv/.engine: .venv/.base
	@echo "Compiling llama.cpp for this CPU, and landwater's kernels. The first build is slow: three to eight minutes on two cores."
	@CMAKE_ARGS="$(LEAN) $$CMAKE_ARGS" $(PIP) --editable .
	@touch $@

.venv/.dev: .venv/.engine
	@$(PIP) --editable '.[dev]'
	@touch $@
