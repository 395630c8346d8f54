PYTHON ?= python3
BIN := .venv/bin
BENCHMARKS ?= side_by_side
# Node is installed into .venv with the other development tools.
NPM := PATH="$(CURDIR)/$(BIN):$$PATH" npm --prefix web
WEB_MODULES := web/node_modules/.package-lock.json
WEB_APP := evalog/server/web/static/index.html
# Folders are listed too, so that removing a file counts as a change.
WEB_SOURCES := web/index.html web/vite.config.ts $(shell find web/src ! -name schema.d.ts)

# Tests start hundreds of processes, and each would compile all the source again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test quick chaos lint lint-python lint-web kafka clickhouse production bench install web

demo: web
	$(BIN)/evalog serve --demo --data-dir .demo

# The tests on Kafka run apart, since idle brokers and their servers would slow all the others. Status 5 is "no tests".
test: web deploy/kafka/libs/.done
	tests/install-programs.sh $(BIN)/python
	for marks in "not kafka" kafka; do \
		$(BIN)/pytest --numprocesses 3 --dist worksteal -m "$$marks" $(ARGS) || [ $$? = 5 ] || exit; \
	done

quick: install
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m "not (kafka or browser or slow)" $(ARGS)

chaos: install deploy/kafka/libs/.done
	$(BIN)/python -m tests.faults.chaos $(ARGS)

kafka: install deploy/kafka/libs/.done
	$(BIN)/python -m deploy.kafka.broker $(ARGS)

clickhouse: install
	$(BIN)/python -m deploy.clickhouse.listener $(ARGS)

production: web deploy/kafka/libs/.done
	$(BIN)/python -m deploy.production $(ARGS)

bench: web deploy/kafka/libs/.done
	for name in $(BENCHMARKS); do $(BIN)/python -m benchmarks.$$name $(ARGS) || exit; done

lint: lint-python lint-web

# The API's types are generated from the server's own description each time, so they cannot go stale.
lint-web: install $(WEB_MODULES)
	$(BIN)/python web/openapi.py
	$(NPM) run --silent check

# The second mypy checks the linked folders by their own paths, as an editor does.
lint-python: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy schemas streams projections
	$(BIN)/lint-imports

install: .venv/.installed

web: install $(WEB_APP)

$(WEB_APP): $(WEB_SOURCES) $(WEB_MODULES)
	$(NPM) run --silent build -- --logLevel warn

$(WEB_MODULES): web/package-lock.json | .venv/.installed
	$(NPM) ci --include=dev --ignore-scripts

.venv/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' || \
		{ echo "evalog needs Python 3.11 to 3.14. Install one and run: make PYTHON=python3.12"; exit 1; }
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet uv; }
	$(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python --editable . --group dev
	touch $@

deploy/kafka/libs/.done: deploy/kafka/pom.xml
	deploy/kafka/install.sh
	touch $@
