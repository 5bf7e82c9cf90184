PYTHON ?= python3
BIN := .venv/bin
# Left to itself uv ignores pip's configuration, and with it a local or CPU build of torch.
TORCH := $(shell grep '^torch==' constraints.txt)

.PHONY: install demo ui test test-quick lint services docs constraints

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv '$(TORCH)'
	$(BIN)/uv pip install --quiet --system-certs --compile-bytecode --python $(BIN)/python \
		--constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	@$(BIN)/python examples/demo.py build

ui: install
	@$(BIN)/python examples/demo.py ui

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

test: lint
	$(BIN)/pytest --numprocesses 2

test-quick: lint
	$(BIN)/pytest --numprocesses 2 -m 'not slow'

# The programs that the tests run against, and OCR.
services: .services/.installed

.services/.installed: Makefile
	rm -rf .services
	$(or $(shell command -v micromamba mamba conda | head -n 1),$(error Install micromamba first)) \
		create --yes --quiet --prefix $(CURDIR)/.services --override-channels --channel conda-forge \
		minio-server gitea git-lfs tesseract 'llama.cpp=*=cpu*' kubernetes-server etcd kubernetes-helm
	touch $@

docs: install
	$(BIN)/python -m tidemill.cli.reference > docs/settings.md

# Pins what is installed now. Local version labels such as +cpu go, so that any build of torch fits.
constraints:
	$(BIN)/uv pip freeze --quiet --python $(BIN)/python --exclude-editable | sed 's/+.*//' > constraints.txt
