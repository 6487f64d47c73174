PYTHON ?= python3.14
BIN := .venv/bin

.PHONY: lab setup test lint chromium benchmark pins

lab: setup
	$(BIN)/course lab

setup: .venv/.installed

# uv installs the pins. pip would refuse the IOMETE plugin, which works on 3.14 but does not say so.
.venv/.installed: requirements.txt pyproject.toml
	@command -v $(PYTHON) >/dev/null || { echo "Python 3.14 was not found. Install it, or run: make PYTHON=/path/to/python3.14"; exit 1; }
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/python -m pip install --quiet "$$(grep '^uv==' requirements.txt)"; }
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode --requirement requirements.txt --editable .
	touch $@

test: setup chromium lint
	$(BIN)/pytest --numprocesses auto --dist loadgroup
	$(BIN)/course verify

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

chromium:
	@test -n "$$CHROMIUM" || command -v chromium >/dev/null || \
	command -v chromium-browser >/dev/null || command -v google-chrome >/dev/null || { \
	echo "The browser tests need Chromium: 'sudo apt-get install chromium' on Debian, 'brew install --cask chromium' on macOS."; \
	echo "If you have it, or Chrome, somewhere else, set CHROMIUM to its path."; exit 1; }

benchmark: setup
	$(BIN)/python -m benchmarks

pins: setup
	$(BIN)/uv pip compile --quiet --upgrade --universal --all-extras --group dev --no-annotate --no-header pyproject.toml --output-file requirements.txt
