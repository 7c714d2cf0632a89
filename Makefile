PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test lint packages

install: $(INSTALLED)

demo: install
	$(BIN)/modalfw demo

test: install
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Builds the last commit, and runs each form of it outside the checkout. PYTHONS may name several interpreters.
packages:
	$(PYTHON) scripts/check_packages.py $(PYTHONS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# The pinned torch goes first: left to the resolver, a newer build of several GB may be chosen.
$(INSTALLED): pyproject.toml setup.py constraints.txt $(shell find csrc -type f) | $(BIN)/pip
	$(BIN)/python -m pip install --constraint constraints.txt torch
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[cluster,dev,dgl,miniseed]"
	touch $@
