import shutil

import pytest

from tests.classifier.models import build_packages, save_extractor, save_sequence_classifier


@pytest.fixture(scope="session")
def bert(tmp_path_factory):
    folder = save_sequence_classifier(tmp_path_factory.mktemp("models") / "weather")
    (folder / "README.md").write_text("---\nlanguage: en\nlicense: mit\n---\n")
    return folder


@pytest.fixture(scope="session")
def extractor(tmp_path_factory):
    return save_extractor(tmp_path_factory.mktemp("models") / "router")


@pytest.fixture(scope="session")
def bert_packages(tmp_path_factory, bert):
    return build_packages(tmp_path_factory.mktemp("bert"), model=bert, lengths=[32, 16], max_examples=40)


@pytest.fixture(scope="session")
def extractor_packages(tmp_path_factory, extractor):
    folder = tmp_path_factory.mktemp("extractor")
    return build_packages(folder, model=extractor, lengths=[96], heads=[1, 4], precisions=["fp32"], max_examples=40)


@pytest.fixture
def copy_of(tmp_path):
    """A published copy of an artifact: writable, and without its manifest."""

    def copy(artifact):
        ignore = shutil.ignore_patterns("manifest.json")
        return shutil.copytree(artifact.path, tmp_path / "copy", copy_function=shutil.copyfile, ignore=ignore)

    return copy
