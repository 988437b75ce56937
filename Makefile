PYTHON ?= python3
VENV ?= .venv
# On a machine with a GPU, use TEST_EXTRAS=test,cuda12 or test,cuda13.
TEST_EXTRAS ?= test,test-cuda
CONSTRAINTS ?=
PYTEST_ARGS ?= -n auto --maxprocesses 4

INSTALL = $(VENV)/bin/python -m pip install --quiet $(if $(CONSTRAINTS),--constraint $(CONSTRAINTS))

.PHONY: demo test lint benchmark

demo: $(VENV)/.plain
	$(VENV)/bin/gpuxai demo --out demo

test: $(VENV)/.test
	$(VENV)/bin/python -m pytest $(PYTEST_ARGS)

lint: $(VENV)/.test
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy

benchmark: $(VENV)/.benchmark
	$(VENV)/bin/python benchmarks/races.py $(RACE_ARGS)

$(VENV)/pyvenv.cfg:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.plain: pyproject.toml $(VENV)/pyvenv.cfg
	$(INSTALL) --editable .
	touch $@

$(VENV)/.test: pyproject.toml $(VENV)/pyvenv.cfg $(CONSTRAINTS)
	$(INSTALL) --editable ".[$(TEST_EXTRAS)]"
	touch $@

$(VENV)/.benchmark: pyproject.toml $(VENV)/pyvenv.cfg
	$(INSTALL) --editable ".[benchmark]"
	touch $@
