PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo install lint test test-slow

demo: .venv/installed
	$(BIN)/goodhart run demo

install: .venv/installed

test: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder $(if $(ALSO_SLOW),,-m "not slow")

test-slow: .venv/installed-dev
	$(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder -m slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15) and "Python 3.11 to 3.14 is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing into .venv, which takes a few minutes the first time."
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@ .venv/installed
