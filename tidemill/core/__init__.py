"""What every product is built on: builds, steps, gates, settings, the store, releases, workers and models."""
