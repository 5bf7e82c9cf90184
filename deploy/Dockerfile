# Build from the repository's root: docker build -f deploy/Dockerfile .
FROM python:3.11-slim-bookworm

# On a GPU, Triton compiles its launchers at run time, with gcc and this image's own Python.h.
# OCR languages beyond English and Hindi are further tesseract-ocr-* packages.
ARG OCR_PACKAGES="tesseract-ocr tesseract-ocr-hin"
RUN apt-get update \
    && apt-get install --yes --no-install-recommends gcc git libc6-dev $OCR_PACKAGES \
    && rm -rf /var/lib/apt/lists/*

# uv's name for a build of torch: cpu, or one for CUDA or ROCm such as cu130.
ARG TORCH_BACKEND=cpu
WORKDIR /src
COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt uv \
    && uv pip install --system --no-cache --compile-bytecode --torch-backend "$TORCH_BACKEND" \
        --constraint constraints.txt '.[kubernetes,postgres,ray]'

RUN useradd --create-home --uid 1000 tidemill \
    && install --directory --owner tidemill /state /state/dagster /mlflow /project
COPY --chown=tidemill deploy/dagster.yaml /state/dagster/
COPY workspace.yaml /etc/tidemill/
ENV TIDEMILL_CONFIG=/project/tidemill.toml TIDEMILL_HOME=/state DAGSTER_HOME=/state/dagster HF_HOME=/state/huggingface
USER 1000
WORKDIR /project
