PYTHON ?= python3
VENV ?= .venv
# On a machine with a GPU, use TEST_EXTRAS=test,cuda12 or test,cuda13.
TEST_EXTRAS ?= test,test-cuda
CUDA ?= cuda13
CONSTRAINTS ?=
PYTEST_ARGS ?= -n auto --maxprocesses 4

SANITIZED = tests/test_kernels.py tests/test_contract.py tests/test_shapley.py tests/test_shortcuts.py
INSTALL = $(VENV)/bin/python -m pip install --quiet $(if $(CONSTRAINTS),--constraint $(CONSTRAINTS))

.PHONY: demo test lint benchmark gpu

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

# Checks and times everything on a GPU. compute-sanitizer comes with the CUDA toolkit.
gpu: $(VENV)/pyvenv.cfg
	$(INSTALL) --editable ".[benchmark,$(CUDA)]"
	$(VENV)/bin/python -c "from gpuxai.kernels.choice import choose_device; choose_device('cuda')"
	$(VENV)/bin/python -m pytest -m gpu
	compute-sanitizer --error-exitcode 1 $(VENV)/bin/python -m pytest -m gpu -k "not dask" $(SANITIZED)
	$(VENV)/bin/python benchmarks/races.py --device cuda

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
