PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt
export PATH := $(CURDIR)/$(BIN):$(PATH)
# SGLang starts three times as fast with its bytecode cached.
unexport PYTHONDONTWRITEBYTECODE
# unit/parts.py says which tests each part has. .ci/run sets PYTEST_FLAGS.
PYTEST := $(BIN)/pytest -p parts $(PYTEST_FLAGS)
# Each file stays on one worker, as its tests may share a server or a run. The cores are all in
# use, so NumPy's own threads would only spin.
PYTEST_PARALLEL := OPENBLAS_NUM_THREADS=1 $(PYTEST) --dist loadfile --no-loadscope-reorder
# A run would supply these, but not in a namespace with no network, or to a server started by hand.
ALSO_FOR_TWINS := deepseek-recipe mooncake-transfer-engine-non-cuda
# Without the right to make a network namespace, the tests on Slurm are skipped, and say so.
ON_LOOPBACK := $(shell ci/on-loopback true 2>/dev/null && echo ci/on-loopback)

.PHONY: demo test quick lint check unit real slurm long cluster releases data

demo: .venv/.cpu
	$(BIN)/python ci/demo.py

# The tests on Slurm mostly wait, so they run beside the linters. The other two parts share their
# workers, so that the quick tests fill the cores while the last real servers finish.
test: .venv/.cpu .venv/.dev
	$(MAKE) --jobs 3 lint check slurm
	$(PYTEST_PARALLEL) --numprocesses 3 --part real --part unit

quick: lint
	$(PYTEST_PARALLEL) --numprocesses 3 --part unit -m "not engine and not slow"

check: .venv/.cpu
	$(BIN)/graphgate check deepseek-v41-flash-gb300

unit: .venv/.cpu .venv/.dev
	$(PYTEST_PARALLEL) --numprocesses 4 --part unit

# A run launches up to one twin for each core, so more workers could run out of memory.
real: .venv/.cpu .venv/.dev
	$(PYTEST_PARALLEL) --numprocesses 2 --part real

slurm: .venv/.cpu .venv/.dev
	$(ON_LOOPBACK) $(PYTEST) --part slurm

long: .venv/.cpu .venv/.dev
	$(PYTEST) --part long

cluster: .venv/.cpu .venv/.dev
	$(BIN)/graphgate check cpu-qwen3-vl --engine sglang==0.5.23 # fetches it while there is a network
	ci/on-loopback $(PYTEST) --part cluster

releases: .venv/.cpu
	$(BIN)/python ci/sglang_versions.py

data: .venv/.base
	$(BIN)/python ci/fetch_data.py .venv/data

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable ".[dev]"
	@touch $@

# The SGLang of constraints.txt, without its GPU packages.
.venv/.cpu: .venv/.base
	$(INSTALL) --no-deps sglang
	$(BIN)/python -m graphgate.engine.requirements >.venv/twins.txt
	$(INSTALL) --requirements .venv/twins.txt $(ALSO_FOR_TWINS)
	@touch $@
