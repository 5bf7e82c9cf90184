"""Dagster resources: the project with its store, the executor, and the services around them."""
