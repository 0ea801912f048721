PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check
LOCK := $(BIN)/uv pip compile --quiet --universal --generate-hashes --no-header --no-annotate --python-version 3.11
BIOME := npx --yes @biomejs/biome@2.6.12

.PHONY: run test lint install install-dev lock demo benchmark

run: install  ## Serve on 127.0.0.1:8000. ARGS="--port 9000" passes flags.
	$(BIN)/clickodds serve $(ARGS)

test: install-dev
	$(BIN)/pytest --numprocesses 3 --dist loadfile $(ARGS)

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIOME) ci --error-on-warnings

install: .venv/installed
install-dev: .venv/installed-dev

.venv/installed: pyproject.toml requirements/run.txt requirements/build.txt
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or later is needed: make PYTHON=python3.12")'
	@echo "Installing into .venv and compiling the kernels. This takes a minute or two, once."
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/python -m ensurepip > /dev/null
	$(INSTALL) --require-hashes -r requirements/run.txt -r requirements/build.txt
	$(INSTALL) --no-deps --no-build-isolation --editable .
	$(BIN)/python -m compileall -q app
	$(BIN)/clickodds warm
	@touch $@

.venv/installed-dev: .venv/installed requirements/extras.txt requirements/dev.txt
	$(INSTALL) --require-hashes -r requirements/extras.txt -r requirements/dev.txt
	@touch $@

lock:  ## After a change to the dependencies in pyproject.toml, with install-dev done before it.
	$(LOCK) pyproject.toml -o requirements/run.txt
	$(LOCK) pyproject.toml --all-extras -c requirements/run.txt -o requirements/extras.txt
	$(LOCK) --group build -c requirements/run.txt -o requirements/build.txt
	$(LOCK) --group dev -c requirements/extras.txt -c requirements/build.txt -o requirements/dev.txt

demo: install  ## Rebuild models/demo.
	rm -rf models/demo .venv/clicks.csv
	$(BIN)/clickodds sample .venv/clicks.csv
	$(BIN)/clickodds train .venv/clicks.csv --output models/demo

benchmark: install-dev  ## ARGS="serving" runs one part.
	$(BIN)/python -m benchmarks $(ARGS)
