import logging
import uuid

import pytest

from tests.support.project import map_here
from tidemill.core.step import with_upstream
from tidemill.core.worker.perform import perform
from tidemill.data.retrieval.steps import retrieval_benchmark
from tidemill.engine.project import load_project
from tidemill.engine.running.run import Run


@pytest.fixture
def build(project):
    """Builds the retrieval assets, or one of them, with no product behind them. Returns the artifacts by key."""

    def build(step=retrieval_benchmark, **overrides):
        def execute(request, lock):
            project.built.append(request.key)
            return perform(request, map=map_here).manifest.fingerprint

        project.built = []
        loaded = load_project(overrides, project.file)
        run = Run(loaded, uuid.uuid4().hex, execute, s3=None, log=logging.getLogger("tidemill"))
        return {key: run.materialize(each).artifact for key, each in with_upstream([step(loaded.settings)]).items()}

    return build
