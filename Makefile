PYTHON ?= python3
HARNESS_PYTHON ?= 3.13
CLAUDE_CODE ?= 2.1.358
CODEX ?= 0.177.3
GEMINI ?= 0.72.0
OPENCODE ?= 1.19.5
PI ?= 1.11.0
COPILOT ?= 1.0.102
BIN := .venv/bin
UV := .uv/bin/uv

.PHONY: demo quick test integration upgrade git-faults quarantines erase-kills erase-s3 changes nights clients toolchains train windows-audit fine-tune harnesses tasks-audit bench sync-bench redaction-audit names-audit checks-audit negatives-audit leaks-audit browse-bench recall-audit schemas pictures lint install increments requests

demo: install ## Build a small synthetic organisation
	$(BIN)/sediment demo

quick: lint ## Lint, check types, and run the tests of pure functions
	$(BIN)/pytest -n auto -m pure

test: install ## Run the tests
	$(BIN)/pytest -n auto

integration: install ## Test on real PostgreSQL, Redis, MinIO and Chromium, which .ci/install-services installs
	$(BIN)/pytest tests/integration

upgrade: install ## Open lakehouses that the last release wrote, which is installed from the project's history
	$(BIN)/pytest tests/releases

git-faults: install ## Kill or fail each git call of an import in turn; SEED picks how each one dies
	EVERY_CALL=1 $(BIN)/pytest -s tests/engine/mirrors/test_failures.py

quarantines: install ## Quarantine, resume, fork and import at random, with SEEDS seeds
	SEEDS=$(or $(SEEDS),10) $(BIN)/pytest -n auto tests/engine/upkeep/test_quarantine.py -k marked_text

erase-kills: install ## Kill KILLS erasures at random, finish each, and search every byte
	KILLS=$(or $(KILLS),50) $(BIN)/pytest -s tests/erase/test_kills.py

erase-s3: install ## Erase from a built lakehouse on MinIO, and search every byte
	BUILDS=1 $(BIN)/pytest tests/integration/test_erase.py

changes: install ## Follow `changes` through random weeks, with SEEDS seeds
	SEEDS=$(or $(SEEDS),10) $(BIN)/pytest -n auto tests/engine/upkeep/test_changes.py

increments: install ## Build by blocks through random events and kills: five sequences for each of SEEDS seeds
	SEQUENCES=5 SEEDS=$(or $(SEEDS),40) $(BIN)/pytest -n auto tests/engine/upkeep/test_increments.py -k sequence

requests: install ## Count what one more day asks of S3
	BUILDS=1 $(BIN)/pytest -s tests/integration/test_requests.py

nights: install ## Run four nights with the real daemon on the early history of CLONE, which has Entire checkpoints
	$(BIN)/python -m tests.nights.rehearsal $(CLONE)

clients: install ## Run the real agents against a stand-in; CLAUDE_CODE, CODEX, GEMINI, OPENCODE, PI and COPILOT name versions, or latest
	npm install --prefix .clients --no-audit --no-fund @anthropic-ai/claude-code@$(CLAUDE_CODE) @openai/codex@$(CODEX) \
		@google/gemini-cli@$(GEMINI) opencode-ai@$(OPENCODE) @earendil-works/pi-coding-agent@$(PI) @github/copilot@$(COPILOT)
	npm list --prefix .clients
	$(BIN)/pytest tests/clients --ignore tests/clients/test_toolchains.py

toolchains: install ## Verify small projects with the real uv, Poetry, npm, pnpm, yarn and bun
	$(BIN)/pytest tests/clients/test_toolchains.py

train: .venv-train/installed ## Run real TRL steps and chat templates on the demo's tables, in an environment of their own
	.venv-train/bin/pytest -s tests/trainers/test_trl.py tests/trainers/test_templates.py tests/trainers/test_grpo.py

windows-audit: .venv-train/installed ## Export windows and judge their tokens; ARGS is a lakehouse and a budget
	.venv-train/bin/python -m tests.trainers.audit_windows $(ARGS)

fine-tune: .venv-train/installed ## Train a small model on the windows of the lakehouse ARGS, and give its eval loss
	.venv-train/bin/python -m tests.trainers.fine_tune $(ARGS)

.venv-train/installed: pyproject.toml | $(UV)
	$(PYTHON) -m venv .venv-train
	.venv-train/bin/pip install --quiet torch==2.13.0
	$(UV) pip install --quiet --python .venv-train --editable '.[datasets,tokens]' trl pytest hypothesis
	touch $@

harnesses: install ## Read exports with swebench, Harbor and nemo-gym, which needs HARNESS_PYTHON to be 3.13 or later
	UV=$(CURDIR)/$(UV) UV_PYTHON=$(HARNESS_PYTHON) $(BIN)/pytest tests/trainers/test_harnesses.py

tasks-audit: install ## Grade each task's reference and the empty patch; ARGS is a lakehouse, or a Harbor export
	$(BIN)/python -m tests.tasks.audit $(ARGS)

bench: install ## Time the commands on a synthetic organisation; ARGS is month, tenth, million, growth, workers, year or session, and --policy
	$(BIN)/python -m tests.benchmarks $(ARGS)

sync-bench: install ## Time `sediment sync` among 1,000 synthetic sessions
	$(BIN)/python -m tests.sync.benchmark

redaction-audit: install ## Print each line that redaction changes in the folders ARGS
	$(BIN)/python -m tests.redaction.changed_lines $(ARGS)

names-audit: install ## Search training tables for homes and authors' addresses; ARGS is each lakehouse and its clone
	$(BIN)/python tests/redaction/search_tables.py $(ARGS)

checks-audit: install ## Print a sample to judge; ARGS is verdicts or repairs, a count, a seed and lakehouses
	$(BIN)/python -m tests.tables.checks.audit $(ARGS)

negatives-audit: install ## Print a sample to judge; ARGS is a label source, a count, a seed and lakehouses
	$(BIN)/python -m tests.tables.training.audit_negatives $(ARGS)

leaks-audit: install ## Search the train rows of the lakehouse ARGS for its eval answers
	$(BIN)/python -m tests.tables.training.audit_leaks $(ARGS)

browse-bench: install ## Time the pages of `sediment browse` on the built lakehouse ARGS
	$(BIN)/python -m tests.browse.measure $(ARGS)

recall-audit: install ## Rank the right sessions for questions about commits; ARGS is a lakehouse and a file of them
	$(BIN)/python -m tests.memory.audit_recall $(ARGS)

schemas: install ## Generate schemas/ and the reference pages from the contracts
	$(BIN)/python -m sediment_assets.reference.schemas

pictures: demo ## Take the README's pictures of the report and of browse, with Chromium
	$(BIN)/python -m tests.docs.pictures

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
