PYTHON ?= python3
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH):$(CURDIR)/.tools/redis/bin:/usr/sbin
# Without bytecode, every process that a test starts would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-system test-firefox test-long bench chaos lint reference kafka cluster redis

demo: redis
	$(BIN)/livetally demo $(ARGS)

test: .venv/dev-installed redis
	$(BIN)/pytest --numprocesses 3 --dist loadgroup -m 'not system' $(ARGS)

# These tests spend much of their time waiting for servers, so more of them run at once.
test-system: .venv/dev-installed redis
	$(BIN)/pytest --numprocesses 4 --dist loadgroup -m system $(ARGS)

test-firefox: export TEST_BROWSER = firefox
test-firefox: export PYTHONPATH = $(CURDIR)/.venv/for-firefox
test-firefox: .venv/for-firefox/installed redis
	$(BIN)/pytest tests/stream/dashboard tests/stream/test_game.py $(ARGS)

# A variable, so that a test which runs in a second pytest gets these options too.
test-long: export PYTEST_ADDOPTS = --hypothesis-profile long --timeout 0
test-long: .venv/dev-installed redis
	$(BIN)/pytest --numprocesses 2 -m hypothesis $(ARGS)

bench: .venv/bench-installed redis
	$(BIN)/python -m benchmarks.speed $(ARGS)

chaos: .venv/dev-installed redis
	$(BIN)/python -m benchmarks.chaos $(ARGS)

lint: .venv/dev-installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

reference: .venv/installed
	$(BIN)/python -m scripts.reference

kafka: .venv/installed
	$(BIN)/python -m scripts.local_kafka $(ARGS)

cluster: .venv/dask-installed redis
	$(BIN)/python -m scripts.local_cluster $(ARGS)

redis: .venv/installed
	@scripts/ensure-redis

.venv/installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"livetally needs Python 3.11 or later; try: make PYTHON=python3.12")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	@touch $@

.venv/dask-installed: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dask]'
	@touch $@

.venv/dev-installed: .venv/installed
	$(BIN)/pip install --quiet --editable '.[dev]'
	@touch $@

# From 1.65, Playwright opens each window with a command that Firefox ESR 153 does not know:
# emulation.setMediaFeaturesOverride. So an earlier one is kept apart, for the tests in Firefox.
.venv/for-firefox/installed: .venv/dev-installed
	$(BIN)/pip install --quiet --upgrade --target $(@D) 'playwright==1.64.*'
	@touch $@

.venv/bench-installed: .venv/dev-installed
	$(BIN)/pip install --quiet --editable '.[bench]'
	@touch $@
