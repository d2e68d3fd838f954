# Needs only Python and make: uv is fetched into .tools/ if it is missing.
PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/uv/bin/uv)
RUN := $(UV) run --locked --all-extras
ENVS ?= .tools/envs
# Arguments for pytest, such as TESTS=tests/journal.
TESTS ?= -n 2 --dist loadgroup
export PATH := $(PATH):$(CURDIR)/.tools/uv/bin

.PHONY: demo bench docs dist check lint test test-lowest test-python

demo: $(UV)
	$(UV) run --locked --no-dev python examples/demo.py

bench: $(UV)
	$(RUN) python -m benchmarks $(ONLY) $(if $(TASKS),--tasks $(TASKS))

docs: $(UV)
	$(RUN) mkdocs serve

# In a clone, the root package names its members by path. Its wheel must name them by version.
dist: $(UV)
	rm -rf dist
	for package in packages/*/; do $(UV) build --wheel --out-dir dist $$package || exit; done
	mkdir dist/root && cp README.md LICENSE dist/root
	sed "s| @ {root:uri}/packages/[a-z-]*|==$$($(UV) version --short)|" pyproject.toml \
		> dist/root/pyproject.toml
	$(UV) build --wheel --no-sources --out-dir dist dist/root
	rm -r dist/root

check: lint test

lint: $(UV)
	$(RUN) ruff check
	$(RUN) ruff format --check
	$(RUN) mypy
	$(RUN) lint-imports
	$(RUN) mkdocs build

test: $(UV)
	$(RUN) pytest $(TESTS)

# Each dependency that a package declares is held to its lower bound. The rest are the newest.
test-lowest: $(UV)
	$(UV) venv --clear --python $(PYTHON) $(ENVS)/lowest
	$(UV) pip compile --quiet --python $(ENVS)/lowest --resolution lowest-direct --no-deps \
		--all-extras --no-emit-package langgoap-core --no-emit-package langgoap-tools \
		packages/*/pyproject.toml -o $(ENVS)/lowest/bounds.txt
	$(UV) pip install --python $(ENVS)/lowest -r $(ENVS)/lowest/bounds.txt --group dev -e .
	PATH="$(abspath $(ENVS))/lowest/bin:$$PATH" python -m pytest $(TESTS)

# The locked versions on another Python: make test-python PYTHON=/path/to/python3.14
test-python: $(UV)
	UV_PROJECT_ENVIRONMENT=$(ENVS)/other $(RUN) --python $(PYTHON) pytest $(TESTS)

.tools/uv/bin/uv:
	$(PYTHON) -m pip install --quiet --target .tools/uv uv
