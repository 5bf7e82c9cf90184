# The image of a Kubernetes worker or a Ray node. Build it from the checkout that Dagster runs:
#   docker build -f deploy/worker.Dockerfile --target cuda --tag tidemill-worker:cuda .
#   docker build -f deploy/worker.Dockerfile --target rocm --tag tidemill-worker:rocm .
# torch's wheels bring CUDA or ROCm with them, so the node needs only its driver.
FROM python:3.11-slim-bookworm AS base

# Triton compiles its launchers at run time. Dagster's image must have no OCR language that this one lacks.
ARG OCR_PACKAGES="tesseract-ocr tesseract-ocr-hin"
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ libatomic1 wget $OCR_PACKAGES \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 tidemill \
    && install --directory --owner tidemill /var/cache/tidemill
WORKDIR /src
COPY constraints.txt pyproject.toml README.md ./
RUN pip install --no-cache-dir --constraint constraints.txt uv
ENV UV_SYSTEM_PYTHON=1 UV_NO_CACHE=1 UV_COMPILE_BYTECODE=1 UV_CONSTRAINT=/src/constraints.txt \
    XDG_CACHE_HOME=/var/cache/tidemill HF_HOME=/var/cache/tidemill/huggingface

# The libraries come before the code, so that a new commit adds only a small layer.
FROM base AS cuda
ARG TORCH_BACKEND=cu130
RUN uv pip install --torch-backend "$TORCH_BACKEND" --requirements pyproject.toml --extra ray
COPY . .
RUN uv pip install --no-deps .
# Some clusters mount the driver here.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility PATH=$PATH:/usr/local/nvidia/bin LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 1000
WORKDIR /home/tidemill

FROM base AS rocm
ARG TORCH_BACKEND=rocm7.2
RUN uv pip install --torch-backend "$TORCH_BACKEND" --requirements pyproject.toml --extra ray
COPY . .
RUN uv pip install --no-deps .
USER 1000
WORKDIR /home/tidemill
