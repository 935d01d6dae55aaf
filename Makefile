PYTHON ?= python3
BIN := .venv/bin
UV := .uv/bin/uv

.PHONY: demo test integration bench schemas lint install

demo: install ## Build a small synthetic organisation
	$(BIN)/sediment demo

test: install ## Run the tests
	$(BIN)/pytest -n auto

integration: install ## Test on real PostgreSQL, Redis, MinIO and Chromium, which .ci/install-services installs
	$(BIN)/pytest tests/integration

bench: install ## Time the commands on a synthetic organisation; ARGS is month, year or million, and --policy
	$(BIN)/python -m tests.benchmarks $(ARGS)

schemas: install ## Generate schemas/ and the reference pages from the contracts
	$(BIN)/python -m sediment_assets.schemas

lint: install ## Check format, types and the direction of imports
	$(BIN)/ruff format --check
	$(BIN)/ruff check
	$(BIN)/mypy
	$(BIN)/lint-imports

install: .venv/installed ## Install the locked dependencies into .venv

.venv/installed: pyproject.toml uv.lock | $(UV)
	$(UV) sync --frozen --python $(PYTHON)
	touch $@

$(UV):
	$(PYTHON) -m venv .uv
	.uv/bin/pip install --quiet uv
