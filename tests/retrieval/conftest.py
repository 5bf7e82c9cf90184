import logging
import uuid

import pytest

from tidemill.project.loading import load_project
from tidemill.project.run import Run
from tidemill.retrieval.steps import retrieval_benchmark
from tidemill.step import with_upstream
from tidemill.worker.perform import perform


@pytest.fixture
def build(project):
    """Builds the retrieval assets, or one of them, with no product behind them. Returns the artifacts by key."""

    def build(step=retrieval_benchmark, **overrides):
        def execute(request, lock):
            project.built.append(request.key)
            return perform(request).manifest.fingerprint

        project.built = []
        loaded = load_project(overrides, project.file)
        run = Run(loaded, uuid.uuid4().hex, execute, s3=None, log=logging.getLogger("tidemill"))
        return {key: run.materialize(each).artifact for key, each in with_upstream([step(loaded.settings)]).items()}

    return build
