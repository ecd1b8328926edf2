PYTHON ?= python3
VENV := .venv
READY := $(VENV)/.ready

export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
export MLFLOW_DISABLE_TELEMETRY := true

.PHONY: test test-integration test-services test-install test-all lint demo docs MLproject

test: $(READY)
	$(VENV)/bin/pytest -n 2 --dist loadfile -m "not (integration or services or install or slow)"

test-integration: $(READY)
	$(VENV)/bin/pytest -n 2 --dist loadfile -m "integration and not (services or slow)"

test-services test-install: $(READY)
	$(VENV)/bin/pytest -n 2 --dist loadfile -m "$(@:test-%=%) and not slow"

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
