PYTHON ?= python3
BIN := .venv/bin
TORCH := $(shell grep '^torch==' constraints.txt)
# uv's name for a build of torch. With `auto` it takes the newest CUDA that the driver can run.
TORCH_BACKEND ?= $(shell if nvidia-smi -L >/dev/null 2>&1; then echo auto; elif [ -e /dev/kfd ]; then echo rocm7.2; else echo cpu; fi)
UV_INSTALL := $(BIN)/uv pip install --quiet --system-certs --compile-bytecode --python $(BIN)/python --constraint constraints.txt
CONDA = $(or $(shell command -v micromamba mamba conda | head -n 1),$(error Install micromamba first))
CONDA_CREATE = $(CONDA) create --yes --quiet --override-channels --channel conda-forge

.PHONY: install demo ui test test-quick lint services docs constraints

install: .venv/.installed

.venv/.installed: pyproject.toml constraints.txt .venv/.torch-$(TORCH_BACKEND)
	$(UV_INSTALL) --editable '.[dev]'
	touch $@

# For a CPU: a wheel that pip has at hand, which uv would not see; else the CPU build; else what pip's index has.
.venv/.torch-$(TORCH_BACKEND): constraints.txt
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt uv
ifeq ($(TORCH_BACKEND),cpu)
	$(BIN)/pip install --quiet --no-index --no-deps '$(TORCH)' 2>/dev/null \
		|| $(UV_INSTALL) --torch-backend cpu '$(TORCH)' \
		|| $(BIN)/pip install --quiet --constraint constraints.txt '$(TORCH)'
else
	$(UV_INSTALL) --torch-backend $(TORCH_BACKEND) --reinstall-package torch '$(TORCH)'
endif
	rm -f .venv/.torch-*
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
	$(BIN)/pytest --numprocesses 2 --dist worksteal

test-quick: lint
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m 'not slow'

# The programs that the tests run against, and OCR. Ollama lies apart, or it would load llama.cpp's libraries.
services: .services/.installed

.services/.installed: Makefile
	rm -rf .services
	$(CONDA_CREATE) --prefix $(CURDIR)/.services minio-server gitea git-lfs tesseract 'llama.cpp=*=cpu*' \
		kubernetes-server etcd 'postgresql=17' docker-compose
	$(CONDA_CREATE) --prefix $(CURDIR)/.services/ollama 'ollama=*=cpu*'
	touch $@

docs: install
	$(BIN)/python -m tidemill.cli.reference > docs/settings.md

# Pins what is installed now. Local version labels such as +cpu go, so that any build of torch fits.
constraints:
	$(BIN)/uv pip freeze --quiet --python $(BIN)/python --exclude-editable | sed 's/+.*//' > constraints.txt
