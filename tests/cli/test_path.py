import pytest

from tests.support.artifacts import KEY, make_artifact, offer
from tidemill.cli.lookup import folder_of
from tidemill.core.store import ArtifactRef


@pytest.mark.parametrize("arguments", [["build", "--help"], ["path", KEY], ["path", f"{KEY}_Release"]], ids=" ".join)
def test_a_commands_help_and_path_answer_from_the_standard_library_as_the_store_would(project, monkeypatch, arguments):
    monkeypatch.chdir(project.folder)
    monkeypatch.setenv("TIDEMILL_HOME", "state")
    offer(project, {"a": b"released"})
    store = project.load().store
    store.refs.set_latest(
        ArtifactRef(key=KEY, fingerprint=make_artifact(store, {"a": b"2"}).manifest.fingerprint, sources={})
    )

    done = project.cli(*arguments, env={"PYTHONPROFILEIMPORTTIME": "1"})

    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "tidemill.cli" in imported
    assert not imported & {"pydantic", "rich"}
    if arguments[0] == "path":
        assert done.stdout == f"{folder_of(arguments[1].lower())}\n"
