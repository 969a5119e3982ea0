PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --constraint constraints.txt --editable
WAIT := The first time takes some minutes: on Linux, torch with CUDA is 7 GB.

.PHONY: train test lint

train: .venv/has-runtime
	$(BIN)/python train.py $(ARGS)

test: .venv/has-dev
	$(BIN)/python -m pytest --numprocesses 2 --dist worksteal $(ARGS)

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-runtime: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing graphcf into .venv. $(WAIT)"
	$(INSTALL) .
	touch $@

.venv/has-dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing graphcf and its test tools into .venv. $(WAIT)"
	$(INSTALL) ".[dev]"
	touch $@ .venv/has-runtime
