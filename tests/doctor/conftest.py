import pytest

from tests.support.pdfs import write_corpus
from tidemill.doctor import examine


@pytest.fixture
def healthy(project, hub, drivers):
    """A project in which nothing is amiss. Its model is a folder, and the only Hub is the local one."""
    write_corpus(project.folder / "pdfs", documents=2, pages=1)
    (project.folder / "model").mkdir()
    for name in ("config.json", "model.safetensors"):
        (project.folder / "model" / name).write_text("{}")
    return project.configure(products=["adapter"], documents={"ocr_languages": []}, adapter={"base_model": "model"})


@pytest.fixture
def found(healthy):
    """Configures the project further, and gives the state and text of each finding on a topic."""

    def find(topic, **settings):
        loaded = healthy.configure(**settings).load()
        findings = examine(loaded)
        return "\n".join(f"{each.state}: {each.text}" for each in findings if each.topic == topic)

    return find
