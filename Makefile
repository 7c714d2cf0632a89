PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
PEERS := .venv-peers

.PHONY: install demo test test-cuda-on-cpu lint benchmark packages

install: $(INSTALLED)

demo: install
	$(BIN)/modalfw demo

test: install
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile

# Runs the CUDA kernels under an emulator. It needs CUDA's headers, and no GPU.
test-cuda-on-cpu: install
	$(MAKE) --jobs=2 --output-sync --file=tests/ops/cuda_on_cpu/Makefile PYTHON=$(BIN)/python

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

# Scores the defaults beside pyOMA2 and KOMA. OPTIONS are those of benchmarks/yardstick/README.md.
benchmark: install $(PEERS)/.installed
	@$(BIN)/python -m benchmarks.yardstick --peers-python $(PEERS)/bin/python $(OPTIONS)

# Builds the last commit, and runs each form of it outside the checkout: see docs/installing.md.
# PYTHONS may name several interpreters. WINDOWS_PYTHON is the folder of a Python for Windows.
packages:
	$(PYTHON) scripts/check_packages.py $(PYTHONS)
	$(PYTHON) scripts/check_lowest.py
	$(PYTHON) scripts/check_windows.py $(if $(WINDOWS_PYTHON),--windows-python "$(WINDOWS_PYTHON)")

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# The pinned torch goes first: left to the resolver, a newer build of several GB may be chosen.
$(INSTALLED): pyproject.toml setup.py constraints.txt $(shell find csrc -type f) | $(BIN)/pip
	$(BIN)/python -m pip install --constraint constraints.txt torch
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[cluster,dev,dgl,miniseed]"
	touch $@

# Apart, so that neither the peers nor what they need enter the product's environment.
$(PEERS)/.installed: benchmarks/yardstick/peers.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install --requirement $<
	touch $@
