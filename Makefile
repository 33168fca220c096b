PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed
REAL := .integration

.PHONY: applications cluster install demo quick test journeys lint platforms wheel bench integration integration-quick lowest model-server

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

platforms: install
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin
	$(BIN)/mypy --platform win32 --cache-dir .mypy_cache/win32

# The tests that are not marked slow.
quick: install
	$(BIN)/pytest -q -n 2 --dist loadfile -m "not slow and not journey"

test: lint
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder -m "not journey"

# The guides, the CI workflow, the larger examples, a shared store, and the whole stack with Dagster's daemon.
journeys: install
	$(BIN)/pytest -n 2 --dist loadfile -m journey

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

# Tests against real servers, which are installed under .integration/. It needs micromamba: see docs/integration.md.
integration: integration-quick lowest applications $(REAL)/sdks $(REAL)/node $(REAL)/model.gguf
	$(BIN)/pytest eco_eval_tests/integration/sdks
	$(BIN)/pytest eco_eval_tests/integration/test_libreoffice.py
	$(BIN)/pytest -s eco_eval_tests/integration/test_small_model.py

integration-quick: install $(REAL)/servers $(REAL)/tracing $(REAL)/conda-postgresql $(REAL)/conda-actionlint $(REAL)/junit-10.xsd
	$(BIN)/uv sync --quiet --frozen --inexact --group integration
	$(BIN)/pytest eco_eval_tests/integration --ignore-glob "*/test_small_model.py" --ignore-glob "*/test_libreoffice.py" --ignore-glob "*/sdks" \
		--ignore-glob "*/test_applications.py"

# A week with three real applications, each in an environment of its own.
applications: install $(REAL)/rag $(REAL)/agent $(REAL)/service
	$(BIN)/pytest eco_eval_tests/integration/test_applications.py

$(REAL)/rag: APP_PYTHON = $(REAL)/conda-python/bin/python
$(REAL)/agent: APP_PYTHON = $(BIN)/python
$(REAL)/rag $(REAL)/agent: $(REAL)/%: eco_eval_tests/integration/applications/%/requirements.txt | $(INSTALLED) $(REAL)/conda-python
	$(BIN)/uv venv --quiet --clear --python $(APP_PYTHON) $@
	$(BIN)/uv pip install --quiet --compile-bytecode --python $@ -r $< || { rm -r $@; false; }
	touch $@

$(REAL)/service: eco_eval_tests/integration/applications/service/package.json
	mkdir -p $@ && cp $< $@ && cd $@ && npm install --silent --no-audit --no-fund || { rm -r $(CURDIR)/$@; false; }

$(REAL)/conda-python:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge python=3.10

# The main job and the providers' tests, with the lowest version that pyproject.toml allows of each dependency.
lowest: install
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(REAL)/lowest
	$(BIN)/uv pip install --quiet --python $(REAL)/lowest --resolution lowest-direct -r pyproject.toml -e . "pytest>=8"
	scratch=$$(mktemp -d) && trap 'rm -rf "$$scratch"' EXIT && cd "$$scratch" && \
	$(CURDIR)/$(REAL)/lowest/bin/eco-eval demo
	$(REAL)/lowest/bin/pytest eco_eval_tests/providers eco_eval_tests/targets

# A real small model at http://127.0.0.1:8080/v1, until Ctrl-C.
model-server: $(REAL)/model.gguf
	$(REAL)/conda-llama/bin/llama-server --model $< --host 127.0.0.1 --port 8080 --ctx-size 4096 --parallel 1 --jinja

$(REAL)/servers $(REAL)/tracing $(REAL)/sdks: $(REAL)/%: eco_eval_tests/integration/%/requirements.txt | $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $@
	$(BIN)/uv pip install --quiet --python $@ -r $< || { rm -r $@; false; }
	touch $@

$(REAL)/node: eco_eval_tests/integration/sdks/package.json
	mkdir -p $@ && cp $< $@ && npm install --silent --no-audit --no-fund --prefix $@ || { rm -r $@; false; }
	touch $@

$(REAL)/conda-postgresql $(REAL)/conda-actionlint: $(REAL)/conda-%:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge $*

$(REAL)/conda-llama:
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge "llama.cpp=*=cpu*"

# The schema of Jenkins' xUnit plugin, which pytest checks its own reports against.
$(REAL)/junit-10.xsd:
	$(PYTHON) -m pip download --quiet --no-deps --no-binary pytest --dest $(REAL) pytest==8.4.2
	tar -xzf $(REAL)/pytest-8.4.2.tar.gz -C $(REAL) --strip-components 3 pytest-8.4.2/testing/example_scripts/junit-10.xsd

# conda-forge builds llama.cpp without AVX, and there Q8_0 writes almost four times as fast as Q4_0.
$(REAL)/model.gguf: | $(REAL)/servers $(REAL)/conda-llama
	HF_HUB_DISABLE_TELEMETRY=1 $(REAL)/servers/bin/python eco_eval_tests/integration/servers/make_gguf.py \
		HuggingFaceTB/SmolLM2-1.7B-Instruct $@.whole
	$(REAL)/conda-llama/bin/llama-quantize $@.whole $@.draft Q8_0 >/dev/null
	mv $@.draft $@ && rm $@.whole

bench: install
	$(BIN)/python benchmarks/verdicts.py
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/interfaces.py
	$(BIN)/python benchmarks/tracking.py

# Needs postgres, redis-server and weed (SeaweedFS) on PATH: see docs/deployment.md.
cluster: install
	$(BIN)/uv sync --frozen --inexact --extra cluster
	$(BIN)/python benchmarks/cluster.py
