# Gives the builds this machine's NVIDIA GPUs: docker compose --file compose.yaml --file compose.nvidia.yaml up
services:
  daemon:
    build:
      args:
        TORCH_BACKEND: ${TORCH_BACKEND:-cu130}
    deploy:
      resources:
        reservations:
          devices:
            - driver: nvidia
              count: all
              capabilities: [gpu]
