# `make help` lists the targets. Each one sets up .venv first, if need be.

PYTHON ?= python3
VENV ?= .venv
STORE ?= $(or $(ROLLSCOPE_STORE),rollscope-store)
MAX_AGE ?= 26h
METRIC ?= reward

# Paths reach the commands through the environment, so they may hold spaces and quotes.
export SRC STORE OUT BASELINE CANDIDATE RULES METRIC TEXT SILENCE

BIN := $(VENV)/bin
ROLLSCOPE := $(BIN)/rollscope
# It checks the page's scripts and styles. Only this needs Node.
BIOME := npx --yes @biomejs/biome@2.6.12
extension = $(or $(subst latex,tex,$(subst markdown,md,$(FORMAT))),json)
# With OUT, a result goes to a file in that folder. Without it, to the terminal.
to = $(if $(FORMAT),--format $(FORMAT)) $(if $(OUT),-o "$$OUT/$(1).$(extension)")
diagnosing = $(foreach word,$(FAIL_ON),--fail-on $(word)) $(if $(SILENCE),--silence "$$SILENCE")
is_figure = $(filter svg png pdf,$(FORMAT))

.DEFAULT_GOAL := help
.NOTPARALLEL:
.SILENT:
.PHONY: help setup setup-dev setup-figures demo test test-long test-kills lint format bench lock shell ingest evaluate histograms nightly
.PHONY: diagnose metrics curve params sweep tools search

help: ## List the targets
	awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' $(MAKEFILE_LIST)

setup: ## Install rollscope into .venv
	$(PYTHON) .ci/environment.py $(VENV)

setup-dev:
	$(PYTHON) .ci/environment.py $(VENV) dev

setup-figures:
	$(PYTHON) .ci/environment.py $(VENV) figures

demo: setup ## Ingest the samples, generate the benchmarks, print reports and write out/report.html
	PATH="$(abspath $(BIN)):$$PATH" sh data/demo.sh

ingest: setup ## Read what is new in SRC into STORE; INGEST= adds options
	$(ROLLSCOPE) ingest "$${SRC:?Give the folder to read, as in: make ingest SRC=logs}" --store "$$STORE" $(INGEST) >&2

diagnose: setup $(if $(SRC),ingest) ## Say what went wrong in STORE, after ingesting SRC if given; FAIL_ON=problem makes it a gate
	$(ROLLSCOPE) diagnose --store "$$STORE" $(diagnosing) $(QUERY) $(call to,diagnose)

evaluate: setup $(if $(SRC),ingest) ## Report on STORE, after ingesting SRC if given, into the folder OUT; QUERY= adds options
	$(ROLLSCOPE) evaluate --store "$$STORE" $(QUERY) $(call to,evaluate)

histograms: setup $(if $(SRC),ingest) ## The same for the histograms of reward and length
	$(ROLLSCOPE) histogram reward --store "$$STORE" $(QUERY) $(call to,reward-histogram)
	$(ROLLSCOPE) histogram length --store "$$STORE" $(QUERY) $(call to,length-histogram)

metrics: setup $(if $(SRC),ingest) ## The same for the list of what each trial logged
	$(ROLLSCOPE) metrics --store "$$STORE" $(QUERY) $(call to,metrics)

params: setup $(if $(SRC),ingest) ## The same for the params that differ between trials
	$(ROLLSCOPE) params --store "$$STORE" $(QUERY) $(call to,params)

sweep: setup $(if $(SRC),ingest) ## The same for the settings of a sweep, best first by METRIC, which is reward unless given
	$(ROLLSCOPE) sweep --metric "$$METRIC" --store "$$STORE" $(QUERY) $(call to,sweep)

curve: $(if $(is_figure),setup-figures,setup) $(if $(SRC),ingest) ## The same for the curve of METRIC; FORMAT=svg, png or pdf draws it
	$(ROLLSCOPE) curve "$$METRIC" --store "$$STORE" $(QUERY) $(if $(is_figure),-o "$${OUT:-out}/curve.$(FORMAT)",$(call to,curve))

tools: setup $(if $(SRC),ingest) ## The same for each tool's calls and errors; QUERY='--window 10' follows them over training
	$(ROLLSCOPE) tools --store "$$STORE" $(QUERY) $(call to,tools)

search: setup $(if $(SRC),ingest) ## The same for the episodes that have TEXT
	$(ROLLSCOPE) search --store "$$STORE" $(QUERY) $(call to,search) -- "$${TEXT:?Give the text to look for, as in: make search TEXT=Traceback}"

# A job that cannot be set up, or has no SRC, must not leave the last one's results either.
nightly: ## Ingest SRC, compare with BASELINE, check MAX_AGE and RULES, diagnose, and write JSON and a report to OUT
	$(PYTHON) .ci/environment.py $(VENV) || { cd "$${OUT:-out}" && rm -f compare.json check.json diagnose.json evaluate.json report.html; exit 1; }
	$(if $(SRC),,echo "Give the folder to read, as in: make nightly SRC=logs" >&2)
	$(ROLLSCOPE) nightly $(if $(SRC),"$$SRC") --store "$$STORE" -o "$${OUT:-out}" \
		$(if $(MAX_AGE),--max-age $(MAX_AGE)) $(if $(RULES),--rules "$$RULES") \
		$(if $(BASELINE),--baseline "$$BASELINE") $(if $(CANDIDATE),--candidate "$$CANDIDATE") $(diagnosing) $(INGEST) $(QUERY)

shell: setup ## Open STORE in the DuckDB shell
	$(ROLLSCOPE) shell --store "$$STORE"

test: setup-dev ## Run the quick tests on all cores; PYTEST_XDIST_AUTO_NUM_WORKERS=N uses N
	$(BIN)/pytest -q -n logical --dist worksteal -m 'not long'

test-long: setup-dev ## Run the other tests: exhaustive sweeps, kills, installs and a Ray cluster
	$(BIN)/pytest -q -n logical --dist worksteal -m long

test-kills: setup-dev ## Kill writers at every stage, and at 100 random moments
	ROLLSCOPE_KILLS=100 $(BIN)/pytest -q tests/faults/test_kills.py

lint: setup-dev ## Check style, types and layers
	$(BIN)/ruff format --check --quiet .
	$(BIN)/ruff check --quiet .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIOME) ci --error-on-warnings

format: setup-dev ## Format the code, and rewrite the generated reference pages
	$(BIN)/ruff format --quiet .
	$(BIOME) check --write
	$(BIN)/python -m docs.reference

bench: setup-dev ## Measure a clean install's size, speed and memory, and rewrite their table in the docs; BENCH= adds options
	$(BIN)/python -m benchmarks $(BENCH)

lock: setup-dev ## Lock the newest versions that pyproject.toml allows
	$(BIN)/uv pip compile pyproject.toml --extra dev --universal --python-version 3.11 --upgrade --no-header --no-annotate --quiet -o requirements.lock
