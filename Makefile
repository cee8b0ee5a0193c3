PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt
export PATH := $(CURDIR)/$(BIN):$(PATH)
# SGLang starts three times as fast with its bytecode cached.
unexport PYTHONDONTWRITEBYTECODE
# The cores are all in use, so NumPy's own threads would only spin.
PYTEST_PARALLEL := OPENBLAS_NUM_THREADS=1 $(BIN)/pytest --numprocesses 3 --dist worksteal
# The tiny models need one core, so two files run at once.
REAL_ENGINE := unit/test_real_engine.py unit/test_real_twins.py unit/test_real_change.py
SMOLVLM := registered/e2e/cpu/test_smolvlm_parallel.py
# A run would supply these, but not in a namespace with no network, or to a server started by hand.
ALSO_FOR_TWINS := deepseek-recipe mooncake-transfer-engine-non-cuda
# Without the right to make a network namespace, the tests on Slurm are skipped, and say so.
ON_LOOPBACK := $(shell ci/on-loopback true 2>/dev/null && echo ci/on-loopback)

.PHONY: demo test long cluster quick lint

demo: .venv/.cpu
	$(BIN)/python ci/demo.py

test: lint .venv/.cpu
	$(BIN)/graphgate check deepseek-v41-flash-gb300
	$(PYTEST_PARALLEL) unit $(addprefix --ignore ,$(REAL_ENGINE) unit/cluster) -m "not long"
	$(BIN)/pytest --numprocesses 2 --dist loadfile $(REAL_ENGINE) registered --ignore $(SMOLVLM) -m "not long"
	$(ON_LOOPBACK) $(BIN)/pytest unit/cluster -m "not engine and not long"

# What `test` has no time for: SmolVLM with its real weights, and a rehearsal of the workflow.
long: .venv/.cpu .venv/.dev
	$(BIN)/pytest unit --ignore unit/cluster -m long
	$(BIN)/pytest $(SMOLVLM)

# Every test on Slurm, with real SGLang over two nodes and in split servers too.
cluster: .venv/.cpu .venv/.dev
	$(BIN)/graphgate check cpu-qwen3-vl --engine sglang==0.5.23 # fetches it while there is a network
	ci/on-loopback $(BIN)/pytest unit/cluster

quick: lint
	$(PYTEST_PARALLEL) unit -m "not engine and not slow"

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
