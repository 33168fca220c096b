PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: cluster install demo test lint wheel bench

install: $(INSTALLED)

$(INSTALLED): pyproject.toml uv.lock
	test -x $(BIN)/uv || { $(PYTHON) -m venv .venv && $(BIN)/pip install --quiet uv; }
	$(BIN)/uv sync --frozen --inexact --compile-bytecode
	$(BIN)/python -m compileall -q -x examples eco_eval
	touch $@

demo: install
	$(BIN)/eco-eval demo

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest -n 3 --dist loadfile

# The main job from a built wheel, in an empty folder, with the locked versions.
wheel: install
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && \
	$(BIN)/uv build --quiet --wheel --out-dir "$$scratch" && \
	$(BIN)/uv export --quiet --frozen --no-hashes --no-emit-project --output-file "$$scratch/locked.txt" && \
	$(BIN)/uv venv --quiet --python $(BIN)/python "$$scratch/venv" && \
	$(BIN)/uv pip install --quiet --python "$$scratch/venv" --constraint "$$scratch/locked.txt" "$$scratch"/*.whl && \
	cd "$$scratch" && export PATH="$$scratch/venv/bin:$$PATH" ECO_EVAL_HOME="$$scratch/home" && \
	eco-eval init credit --example credit && eco-eval run credit && eco-eval promote credit && \
	eco-eval report credit --out report.html

bench: install
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/commands.py

# Needs postgres, redis-server and weed (SeaweedFS) on PATH: see docs/deployment.md.
cluster: install
	$(BIN)/uv sync --frozen --inexact --extra cluster
	$(BIN)/python benchmarks/cluster.py
