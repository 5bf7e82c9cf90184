from functools import cache

import pytest

from tests.reranker.tiny import save_cross_encoder, with_reranker
from tests.support.project import Project


@pytest.fixture(scope="session")
def exported(tmp_path_factory):
    """From a family and a number of labels to the tiny model's folder and its `fp32_onnx` folder."""

    @cache
    def export(family="bert", labels=1):
        folder = tmp_path_factory.mktemp(family)
        project = with_reranker(Project(folder / "project"), save_cross_encoder(folder / "model", family, labels))
        project.build("fp32_onnx")
        return folder / "model", project.artifact("fp32_onnx").path

    return export
