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

BENCHMARKS := bench-changes bench-scan bench-assemble bench-loading bench-bisect
.PHONY: test lint generated rehearse bench $(BENCHMARKS)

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

rehearse: setup
	.venv/bin/python -m rehearsal $(FLAGS)

# One at a time, and all of them even after a missed goal.
bench: setup
	$(MAKE) --jobs=1 --keep-going $(BENCHMARKS)

# The real standalone vLLM image, as an OCI layout and in Docker. Delete the folder to build it again.
STANDALONE := .pinwright/standalone
STANDALONE_TAG := localhost/pinwright-bench:standalone
OWN_BASE := localhost/pinwright-debian

$(STANDALONE)/index.json: | setup
	scripts/bootstrap-base docker
	.venv/bin/pinwright build vllm-standalone-cuda13.0-amd64 --engine docker --network host \
		--set base_image=$(OWN_BASE) --set base_image_tag=bookworm --tag $(STANDALONE_TAG) --output $(@D)

bench-changes: setup
	.venv/bin/python bench/changes.py

bench-scan: $(STANDALONE)/index.json
	.venv/bin/python bench/scan.py --standalone $(STANDALONE) $(FLAGS)

bench-assemble: setup
	scripts/bootstrap-base docker
	.venv/bin/python bench/assemble.py --base $(OWN_BASE):bookworm

bench-loading: $(STANDALONE)/index.json
	.venv/bin/python bench/loading.py loader $(STANDALONE) $(STANDALONE_TAG)
	.venv/bin/python bench/loading.py breaks $(STANDALONE) $(STANDALONE_TAG) --confirm

bench-bisect: $(STANDALONE)/index.json
	.venv/bin/python bench/bisecting.py oci:$(STANDALONE)
