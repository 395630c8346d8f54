PYTHON ?= python3
BIN := .venv/bin
PARTS := cli flows formats projections schemas server streams

.PHONY: demo test lint kafka install

demo: install
	$(BIN)/evalog serve --demo --data-dir .demo

test: install deploy/kafka/libs/.done
	$(BIN)/pytest $(ARGS)

kafka: install deploy/kafka/libs/.done
	$(BIN)/python deploy/kafka/broker.py

# mypy and import-linter need the folders arranged as the one package they install as.
lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	tree=$$(mktemp -d) && trap 'rm -rf "$$tree"' EXIT && \
	cp -R sdk "$$tree/evalog" && cp -R $(PARTS) "$$tree/evalog" && cd "$$tree" && \
	"$(CURDIR)/$(BIN)/mypy" --config-file "$(CURDIR)/pyproject.toml" --cache-dir "$(CURDIR)/.mypy_cache" -p evalog && \
	"$(CURDIR)/$(BIN)/lint-imports" --config "$(CURDIR)/pyproject.toml" --no-cache

install: .venv/.installed

.venv/.installed: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit(not (3, 11) <= sys.version_info < (3, 15))' || \
		{ echo "evalog needs Python 3.11 to 3.14. Install one and run: make PYTHON=python3.12"; exit 1; }
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet uv; }
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable . --group dev
	touch $@

deploy/kafka/libs/.done: deploy/kafka/pom.xml
	deploy/kafka/install.sh
	touch $@
