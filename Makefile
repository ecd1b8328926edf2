PYTHON ?= python3
VENV := .venv
READY := $(VENV)/.ready
PYTEST := $(VENV)/bin/pytest -n 2 --dist loadfile --no-loadscope-reorder

export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
export MLFLOW_DISABLE_TELEMETRY := true
# Without bytecode, each of the tests' many processes would compile the package again.
export PYTHONDONTWRITEBYTECODE :=

.PHONY: test test-integration test-services test-install test-long test-all lint demo docs MLproject

test: $(READY)
	$(PYTEST) -m "not (integration or services or install or slow)"

test-integration: $(READY)
	$(PYTEST) -m "integration and not (services or slow)"

test-services test-install: $(READY)
	$(PYTEST) -m "$(@:test-%=%) and not slow"

test-long: $(READY)
	$(PYTEST) -m "(integration or services or install) and not slow"

test-all: $(READY)
	$(VENV)/bin/pytest

lint: $(READY)
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

demo: $(READY)
	$(VENV)/bin/mlflow run . -e demo --env-manager local --experiment-name churnflow

docs: MLproject
	$(VENV)/bin/python scripts/write_reference.py
	$(VENV)/bin/python scripts/run_notebook.py

MLproject: $(READY)
	$(VENV)/bin/python scripts/write_mlproject.py > $@

# The tested pins of conda.yaml hold here too, on the Python that they were tested with.
$(READY): pyproject.toml conda.yaml
	$(PYTHON) -m venv $(VENV)
	sed -n 's/^ *- \(.*==.*\)/\1; python_version == "3.11"/p' conda.yaml > $(VENV)/pins.txt
	$(VENV)/bin/pip install --quiet --constraint $(VENV)/pins.txt --editable ".[dev]"
	touch $@
