PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST := $(BIN)/pytest --numprocesses auto --dist worksteal
TIMES ?= $(VENV)/times.jsonl
SPEED := $(BIN)/python benchmarks/speed.py $(TIMES)

.PHONY: demo test test-slow lint bench

demo: $(VENV)/.installed
	$(BIN)/qcmonitor demo

test: $(VENV)/.installed-dev
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.installed-dev
	$(PYTEST) -m slow

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/.installed-dev
	$(BIN)/python benchmarks/peer_script.py
	rm -f $(TIMES)
	$(SPEED)
	$(SPEED) --labels 1e4 --study nominal,5,sqlite,tasks=4
	$(SPEED) --labels 1e5 --study nominal,50,sqlite,tasks=4,history=3000 nominal,5,sqlite,tasks=40
	$(SPEED) --labels 1e4 --study nominal,5,sqlite,clients=20 nominal,5,postgresql,clients=20 --only serve 'clients*'
	$(SPEED) --labels 1e6 1e7 --study mask,5,sqlite,drawings=1000
	$(SPEED) --labels 1e7 --study nominal,5,sqlite ordinal,5,postgresql \
		continuous,500,sqlite,readers=3 multilabel,500,postgresql
	$(SPEED) --core 0 --labels 1e6 1e7 --study nominal,5,sqlite ordinal,5,postgresql
	$(SPEED) --core 0 --labels 1e5 1e6 --study continuous,500,sqlite,readers=3 multilabel,500,postgresql \
		mask,5,sqlite,drawings=1000 mask,500,postgresql,cycles=0
	$(SPEED) --core 0 --labels 1e7 --study continuous,500,sqlite,readers=3 multilabel,500,postgresql \
		--only status sample audit 'export labels' agreement
	$(SPEED) --core 0 --labels 1e6 1e7 --study mask,5,sqlite,drawings=1000,cycles=0 --only import
	$(SPEED) --summary

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev,imaging,postgres]"
	touch $@ $(VENV)/.installed
