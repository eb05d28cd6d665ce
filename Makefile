# Every target installs what it needs into .venv. To use an environment that has it all already:
#   make test BIN=path/to/bin
PYTHON ?= python3
BIN ?= .venv/bin
READY = $(if $(filter .venv/bin,$(BIN)),.venv/.installed)

.PHONY: demo test test-all test-lowest lint gpu-check reference docs

demo: $(READY)
	$(BIN)/l2d train --surrogate lova --alpha 1.0 --expert topk:5
	rm -rf runs/demo
	$(BIN)/l2d train --dataset docs/example/log.csv --id payment --time day --label outcome \
	    --reviewer desk --answer decision --runs runs/demo/payments
	$(BIN)/l2d predict runs/demo/payments docs/example/tomorrow.csv \
	    --roster docs/example/roster.csv --out runs/demo/queue.csv
	$(BIN)/l2d report runs/demo/payments --out runs/demo/report.html

# Each worker starts with a run of neighbouring tests, so few shared runs are trained twice.
PYTEST = -m pytest -n 2 --dist worksteal

test: $(READY)
	$(BIN)/python $(PYTEST) -m "not slow"

test-all: $(READY)
	$(BIN)/python $(PYTEST)

# The README and the guides, in a throwaway environment with the oldest dependencies allowed.
test-lowest:
	venv=$$(mktemp -d) && trap 'rm -rf "$$venv"' EXIT && \
	$(PYTHON) -m venv "$$venv" && export VIRTUAL_ENV="$$venv" PATH="$$venv/bin:$$PATH" && \
	python -m pip install --quiet uv && \
	uv pip install --resolution lowest-direct --editable ".[serve]" && \
	uv pip install --quiet pytest pytest-xdist && \
	L2D_TEST_POINTS_OFF=5 python $(PYTEST) tests/docs

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: $(READY)
	$(BIN)/python docs/make_reference.py

# Writes site/. Its search needs a web server, such as `mkdocs serve`.
docs: $(READY)
	$(BIN)/mkdocs build --strict

# This one runs in the active environment if that has l2d, since a GPU machine brings its own torch.
HAS_L2D = $(shell $(PYTHON) -P -c "import l2d_plugins" 2>/dev/null && echo yes)
GPU_PYTHON = $(if $(HAS_L2D),$(PYTHON),$(BIN)/python)

gpu-check:
	$(if $(HAS_L2D),,$(MAKE) $(READY))
	@$(GPU_PYTHON) -c "import sys, torch; torch.cuda.is_available() or sys.exit('No CUDA device.')"
	L2D_TEST_GPU=1 $(GPU_PYTHON) -m pytest tests/gpu
	$(GPU_PYTHON) experiments/benchmark --device cuda wrn grid

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable ".[dev,docs,serve]"
	touch $@
