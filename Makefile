PYTHON ?= python3

# DVC starts each stage in a shell, which must find this environment's programs.
export PATH := $(CURDIR)/.venv/bin:$(PATH)

PYTEST := OMP_NUM_THREADS=1 .venv/bin/pytest --dist loadgroup --no-loadscope-reorder

# Installing does not compile these. Python compiles any of them that is imported after all.
HARDLY_USED := /tests/|/transformers/models/|/torch/(_inductor|testing/_internal)/|/databricks/|/debugpy/|/mypyc?/

.PHONY: repro test lint pytest test-fast ui paper scorecard benchmark reference

repro: .venv/installed
	@test -e .git || git init --quiet
	.venv/bin/dvc repro

# Side by side, since mypy uses one core.
test: .venv/installed
	@$(MAKE) --no-print-directory --jobs 2 lint pytest

lint: .venv/installed
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

# Tests often wait for a server or the disk, so three of them keep two cores busy.
pytest: .venv/installed
	$(PYTEST) --numprocesses 3

# Without the pipeline, the servers, the browser and the longest other tests.
test-fast: .venv/installed
	$(PYTEST) --numprocesses 2 -m 'not slow'

ui: .venv/installed
	.venv/bin/sdulearn ui

# For example: make paper ARGS="--small --datasets mnist --seeds 2"
paper: .venv/installed
	.venv/bin/sdulearn paper $(ARGS)

# For example: make scorecard ARGS=--quick
scorecard: .venv/installed
	.venv/bin/python -m benchmarks.scorecard $(ARGS)

benchmark: .venv/installed
	.venv/bin/python -m benchmarks.speed $(ARGS)

# docs/reference.md and docs/commands.md, from the code.
reference: .venv/installed
	.venv/bin/python docs/make_reference.py

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "sdulearn needs Python 3.11 or later. Try: make PYTHON=python3.11")'
	test -x .venv/bin/pip || $(PYTHON) -m venv .venv
	.venv/bin/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	@# pip would compile on one core. Like pip, pass over the few files that do not compile.
	.venv/bin/python -W ignore -m compileall -qq -j 0 -x '$(HARDLY_USED)' .venv/lib src || true
	touch $@
