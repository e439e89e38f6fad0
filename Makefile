PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: install demo generated lint test test-oldest test-install

install: $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: install
	$(BIN)/python scripts/demo.py

generated: install
	$(BIN)/python scripts/generate.py

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test: lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile

OLDEST ?= .venv-oldest
TESTS ?= --numprocesses 2 --dist loadfile
test-oldest:
	micromamba $(if $(wildcard $(OLDEST)/conda-meta),install,create) --yes --quiet \
		--prefix $(abspath $(OLDEST)) --channel conda-forge pip $$($(PYTHON) scripts/lower_bounds.py conda)
	pins=$$($(PYTHON) scripts/lower_bounds.py) && \
		$(OLDEST)/bin/python -m pip install --quiet --editable ".[dev]" $$pins
	@# Else a wheel loads the C++ library of the system first, which is too old for this torch.
	LD_PRELOAD=$(wildcard $(abspath $(OLDEST))/lib/libstdc++.so.6) $(OLDEST)/bin/python -m pytest $(TESTS)

FROM ?= wheel
test-install:
	$(PYTHON) scripts/check_install.py $(FROM)
