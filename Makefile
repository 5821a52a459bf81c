PYTHON ?= python3
BIN := .venv/bin
NEWEST := .tools/newest-venv

.PHONY: demo test test-all test-newest lint docs

demo: .venv/installed
	@rm -rf .demo
	@$(BIN)/vaultbrain demo .demo

# One worker more than there are cores, since tests often wait for Git and the disk.
test: .venv/installed-dev
	@$(BIN)/python -m compileall -q vaultbrain
	$(BIN)/pytest --dist worksteal -n $$(($$(getconf _NPROCESSORS_ONLN) + 1))

# Needs the tools that the scripts in .ci/ install.
test-all: test test-newest
	$(BIN)/pytest -n auto -m "(forge or browser or slow) and not clients"
	$(BIN)/pytest -n auto -m clients

# The hooks, the MCP server and the heartbeat, on the Python that .ci/install-python installs.
test-newest: $(NEWEST)/installed
	$(NEWEST)/bin/pytest -n auto tests/session tests/curation/test_heartbeat.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed
	$(BIN)/python docs/generate_commands.py > docs/reference/commands.md

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --no-compile -e .
	@touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check -e ".[dev]"
	@touch $@ .venv/installed

$(NEWEST)/installed: pyproject.toml
	.tools/python/bin/python -m venv $(NEWEST)
	$(NEWEST)/bin/pip install --quiet --disable-pip-version-check -e . hypothesis 'mcp<3' pytest pytest-xdist
	@touch $@
