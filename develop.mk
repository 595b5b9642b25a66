# Targets for working on pinwright itself. The Makefile includes this file.
REQUIREMENTS := pyproject.toml uv.lock
UV_INSTALL = $(if $(PIP_INDEX_URL),UV_DEFAULT_INDEX="$${UV_DEFAULT_INDEX:-$$PIP_INDEX_URL}" ).venv/bin/uv pip install --quiet --system-certs --compile-bytecode --python .venv
# Through an export, so that the lock also installs from a mirror of the index.
define INSTALL
.venv/bin/python -m pip install --quiet uv
.venv/bin/uv export --quiet --frozen --no-emit-project --output-file .venv/requirements.txt
$(UV_INSTALL) --requirements .venv/requirements.txt
$(UV_INSTALL) --no-deps --editable .
endef
export PATH := $(CURDIR)/.venv/bin:$(PATH):$(CURDIR)/.tools/bin

.PHONY: test lint bench generated

test: setup
	@.venv/bin/python -m compileall -q src
	.venv/bin/pytest --numprocesses auto $(FLAGS)

lint: setup
	.venv/bin/ruff check .
	.venv/bin/ruff format --check .
	.venv/bin/mypy
	.venv/bin/lint-imports

generated: setup
	.venv/bin/pinwright schema >context.schema.json
	.venv/bin/pinwright rules --format markdown >docs/rules.md

bench: setup
	.venv/bin/python bench/changes.py
	.venv/bin/python bench/scan.py $(FLAGS)
