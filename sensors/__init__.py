"""Dagster's sensors: for arriving documents, for releases that the index must follow, and for alerts."""
