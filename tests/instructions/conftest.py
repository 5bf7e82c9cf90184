import pytest

from tests.support.teacher import StandInTeacher


@pytest.fixture
def teacher(monkeypatch):
    monkeypatch.setattr("tidemill.instructions.teaching.server._FIRST_WAIT", 0.01)
    server = StandInTeacher()
    yield server
    server.stop()


@pytest.fixture
def taught_project(adapter_project, teacher):
    mix = {"continuation": 1, "qa": 6, "restatement": 1, "summary": 1, "grounded": 1}
    return adapter_project.configure(
        instructions={"teacher": teacher.url, "mix": mix, "wordings": 3, "held_back_facts": 1, "teacher_concurrency": 4}
    )
