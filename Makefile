PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint lowest model bench fuzz

demo: $(VENV)/.base
	@# `scan` exits with 1 when it finds attacks, and the example traffic has some.
	$(BIN)/xssguard scan examples/traffic || test $$? -eq 1

test: lint
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Tests the base and `server` installs with the oldest releases that pyproject.toml allows.
LOWEST := $(VENV)/lowest
UV := $(LOWEST)/uv/bin/uv --quiet --system-certs
BASE_TESTS := tests/test_guard.py tests/cli/test_check.py tests/cli/test_model_command.py \
	tests/detect/operator tests/detect/test_verdicts.py tests/inputs/test_bodies.py \
	tests/tuning/test_policy_file.py \
	tests/sanitise tests/captures/test_formats.py tests/scanning/test_scan.py::test_sarif
SERVER_TESTS := tests/gateway/test_forwarding.py tests/gateway/test_decision_service.py \
	tests/console/test_store.py tests/console/test_access.py -k "not recipe and not kill"

# $(1) is the extra, and $(2) the tests. Only our own dependencies are held back, not the tools.
define test_lowest
	$(UV) pip compile pyproject.toml $(1) --resolution lowest-direct --python $(LOWEST)/env \
		> $(LOWEST)/pins.txt
	$(UV) pip install --python $(LOWEST)/env --requirements $(LOWEST)/pins.txt --editable . \
		httpx hypothesis playwright pytest pytest-xdist
	$(LOWEST)/env/bin/pytest --quiet --numprocesses 2 $(2)
endef

lowest: $(LOWEST)/uv/bin/uv
	$(UV) venv --clear --python $(LOWEST)/uv/bin/python $(LOWEST)/env
	$(call test_lowest,,$(BASE_TESTS))
	$(call test_lowest,--extra server,$(SERVER_TESTS))

$(LOWEST)/uv/bin/uv:
	$(PYTHON) -m venv $(LOWEST)/uv
	$(LOWEST)/uv/bin/pip install --quiet "uv>=0.11"

# Trains the bundled model further, or afresh with FROM="--epochs 5". Run it again to resume.
CORPUS ?= corpus
FROM ?= --start-from bundled --epochs 3
HELD_OUT := api-clients commonmark httpparams libinjection maths
DATA := runs/honest-code --corpus $(CORPUS) --generated 50000 --skip crs-941 \
	$(addprefix --hold-out ,$(HELD_OUT))
BUNDLED := src/xssguard/detect/bundled

model: runs/trained/manifest.json
	$(BIN)/xssguard harden $(DATA) --model runs/trained --rounds 1 --queries 40 \
		--false-alarm-rate 0.00017 --out runs/hardened
	cp runs/hardened/rounds/1/* $(BUNDLED)

runs/trained/manifest.json: | runs/honest-code/sources.json
	$(BIN)/xssguard train $(DATA) $(FROM) --out runs/trained

runs/honest-code/sources.json: | $(VENV)/.dev
	$(BIN)/python benchmarks/honest_code.py $(CORPUS) runs/honest-code

# BENCH=--quick takes two minutes.
REQUESTS := blazehttp browser-har api-clients apache-log

bench: | $(VENV)/.dev
	@$(BIN)/python benchmarks/speed $(BENCH) --corpus $(CORPUS) \
		$(foreach name,$(REQUESTS),$(CORPUS)/requests/$(name).jsonl.gz) \
		$(CORPUS)/values/httpparams.jsonl.gz

# Searches for crashes and slow inputs. Run it again to go on from what it found.
FUZZ_SECONDS ?= 120
FUZZED ?= requests values logs

fuzz: $(VENV)/.fuzz
	set -e; export PYTHONPATH=tests; for target in $(FUZZED); do \
		$(BIN)/python fuzz/explore.py $$target runs/fuzz -max_total_time=$(FUZZ_SECONDS); \
		$(BIN)/python fuzz/stretch.py $$target runs/fuzz $(FUZZ_SECONDS); \
	done

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.fuzz: pyproject.toml | $(BIN)/python
	$(BIN)/pip install --quiet --editable ".[fuzz]"
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[server,train,federation,dev]"
	touch $@
