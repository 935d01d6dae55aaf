PYTHON ?= python3
BIN := .venv/bin
UV := .uv/bin/uv

.PHONY: demo test integration lint install

demo: install ## Build a small synthetic organisation
	$(BIN)/sediment demo

test: install ## Run the tests
	$(BIN)/pytest -n auto

integration: install ## Test on real PostgreSQL, Redis, MinIO and Chromium, which .ci/install-services installs
	$(BIN)/pytest tests/integration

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
