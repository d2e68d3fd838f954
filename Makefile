# Needs only Python and make: uv is fetched into .tools/ if it is missing.
PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/uv/bin/uv)
RUN := $(UV) run --locked --all-extras
export PATH := $(PATH):$(CURDIR)/.tools/uv/bin

.PHONY: demo bench docs check lint test

demo: $(UV)
	$(UV) run --locked --no-dev python examples/demo.py

bench: $(UV)
	$(RUN) python -m benchmarks $(ONLY) $(if $(TASKS),--tasks $(TASKS))

docs: $(UV)
	$(RUN) mkdocs serve

check: lint test

lint: $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports
	$(RUN) mkdocs build

test: $(UV)
	$(RUN) pytest -n 2 --dist loadgroup

.tools/uv/bin/uv:
	$(PYTHON) -m pip install --quiet --target .tools/uv uv
