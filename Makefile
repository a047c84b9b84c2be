PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test test-fast check docs

setup: .venv/.installed

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/feedstock-tool render examples -o build/feedstocks --python 3.12
	$(BIN)/feedstock-tool lint build/feedstocks
	$(BIN)/feedstock-tool build build/feedstocks -o build/channel

test: setup
	$(BIN)/pytest --numprocesses 2 --dist worksteal

test-fast: setup
	$(BIN)/pytest --numprocesses 2 -m 'not conda'

check: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: setup
	$(BIN)/python -m feedstock_tool.lint.reference > docs/rules.md
