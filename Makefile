PYTHON ?= python3
OLDEST_PYTHON ?= python3.10
BIN := .venv/bin
PYTEST := pytest --numprocesses 2 --dist loadfile
export ORT_DISABLE_TELEMETRY := 1
pip_setting = $(addprefix --$(1)=,$(shell $(PYTHON) -m pip config list 2>/dev/null \
	| sed -n "s/^[^=]*\.$(1)='\(.*\)'/\1/p" | tail -1 | sed 's/\\n/ /g'))

.PHONY: setup demo test test-slow test-oldest test-newest lock cuda lint
setup: .venv/installed

# uv unpacks and compiles on every core. It is given pip's indexes, which may be a local mirror.
.venv/installed: pyproject.toml requirements.lock
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet uv
	$(BIN)/uv pip install --python $(BIN)/python --compile-bytecode \
		$(call pip_setting,index-url) $(call pip_setting,extra-index-url) \
		--index-strategy unsafe-first-match --requirement requirements.lock --editable ".[dev]"
	touch $@

# Adds what pyproject.toml newly asks for, and keeps the other versions. To raise some as well:
# make lock UPGRADE="av pillow", or UPGRADE=all.
lock:
	$(PYTHON) -m venv .venv-lock
	.venv-lock/bin/pip install --quiet --upgrade uv
	.venv-lock/bin/uv pip compile pyproject.toml --extra dev --universal --python-version 3.10 \
		$(if $(filter all,$(UPGRADE)),--upgrade,$(addprefix --upgrade-package=,$(UPGRADE))) \
		--no-annotate --custom-compile-command "make lock" --quiet --output-file requirements.lock

demo: setup
	$(BIN)/python examples/demo.py $(if $(DATA),"$$DATA")

# Two test processes share the cores.
test test-slow test-oldest test-newest: export OMP_NUM_THREADS := 1

# Where Python may write no bytecode itself, each of the tests' commands would compile the package.
test: setup
	$(BIN)/python -m compileall -q edge_cl
	$(BIN)/$(PYTEST) -m "not slow"

test-slow: setup
	$(BIN)/$(PYTEST) -m slow

test-oldest:
	$(OLDEST_PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/pip install --constraint tests/oldest-constraints.txt --editable ".[dev]"
	EDGE_CL_CACHE="$$PWD/.venv-oldest/cache" .venv-oldest/bin/$(PYTEST)

test-newest:
	$(PYTHON) -m venv .venv-newest
	.venv-newest/bin/pip install --upgrade --upgrade-strategy eager --editable ".[dev]"
	EDGE_CL_CACHE="$$PWD/.venv-newest/cache" .venv-newest/bin/$(PYTEST)

# DATA has the image sets, and PEER is a Python with avalanche-lib.
cuda: setup
	$(BIN)/python -c "import torch; assert torch.cuda.is_available(), 'torch finds no GPU'"
	$(BIN)/pytest tests/backbones/test_cuda.py tests/backbones/test_recording.py
	$(BIN)/python bench cuda --data "$$DATA" --peer "$$PEER"

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
