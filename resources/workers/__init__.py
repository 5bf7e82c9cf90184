"""One attempt at a build, through Dagster Pipes: as a subprocess, a Ray job or a Kubernetes pod."""
