PYTHON ?= python3
BIN := .venv/bin
INSTALL = $(BIN)/uv pip install --quiet --python $(BIN)/python $(UV_FLAGS)

.PHONY: demo test lint docs benchmarks

# The text is the language reference that comes with Python.
demo: .venv/.ready
	@mkdir -p build/demo
	$(BIN)/python -X utf8 -c "from pydoc_data.topics import topics; print(*topics.values())" | sed 's/^ *//; s/ *$$//' > build/demo/reference.txt
	$(BIN)/hankelspan basis build/demo/reference.txt --max-length 8
	$(BIN)/hankelspan learn build/demo/reference.txt --model build/demo/model --overwrite
	$(BIN)/hankelspan sample build/demo/model --count 5 --seed 1 --prompt "The " --temperature 0.7

test: .venv/.tools
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

lint: .venv/.tools
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: .venv/.tools
	$(BIN)/python -m docs.tools.reference
	$(BIN)/mkdocs build --quiet --strict

benchmarks: .venv/.peers
	$(BIN)/python -m benchmarks $(ARGS)

.venv/.ready: pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	test -x $(BIN)/uv || $(BIN)/python -m pip install --quiet uv
	$(INSTALL) -e .
	$(BIN)/python -m compileall -q hankelspan/*.py hankelspan/*/
	@touch $@

.venv/.tools: .venv/.ready
	$(INSTALL) --group dev -e '.[s3]'
	@touch $@

.venv/.peers: .venv/.tools
	$(INSTALL) --group peers -e '.[qr]'
	@touch $@
