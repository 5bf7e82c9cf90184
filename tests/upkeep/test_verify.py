"""Damage is found, mended or rebuilt, and never released; and a backup restores."""

import os
import re
import shutil
import subprocess

import pytest

from tests.support.artifacts import spoil
from tests.support.project import ROOT, failure

KEY = "tokenizer_json"


def test_verify_mends_a_release_and_removes_what_must_be_rebuilt(mill):
    mill.build()
    assert mill("verify") == (0, "Checked 4 artifacts and 1 release: all are whole.\n")
    release = mill.home / "releases" / KEY
    spoil(release / "v1/tokenizer.json")
    (release / "current").unlink()
    spoil(next(mill.project.artifact("pdf_corpus").path.rglob("*.parquet")))
    (mill.project.artifact(f"{KEY}_evaluation").path / "manifest.json").unlink()
    spoil(mill.project.artifact("text_mix").path / "manifest.json", b"\0" * 99)
    spoil(mill.home / "latest/text_mix.json")

    status, said = mill("verify")

    assert (status, said.count("to be built again"), said.endswith("6 faults.\n")) == (1, 3, True)
    assert mill("verify")[0] == 0
    assert mill.build() == ["pdf_corpus", "text_mix", f"{KEY}_evaluation"]
    shutil.rmtree(mill.project.artifact(KEY).path)
    spoil(release / "v1/tokenizer.json")
    assert "the store has no whole copy. Restore" in mill("verify")[1]


def test_a_manifest_from_a_newer_tidemill_is_not_taken_for_damage(mill):
    mill.build("pdf_corpus")
    manifest = mill.project.artifact("pdf_corpus").path / "manifest.json"
    spoil(manifest, b'{"format": 99}')

    assert all("Upgrade tidemill" in mill(command)[1] for command in ("verify", "gc"))
    assert manifest.exists()


@pytest.mark.parametrize("file", ["tokenizer.json", "manifest.json"])
def test_a_build_makes_a_damaged_artifact_again_and_releases_only_that(mill, file):
    mill.build(f"*{KEY}")
    whole = (mill.project.artifact(KEY).path / "tokenizer.json").read_bytes()
    spoil(mill.project.artifact(KEY).path / file)

    assert mill("status")[0] == 0
    assert f"tidemill build {KEY}" in failure(mill.project.materialize(f"{KEY}_release"))
    assert mill.build() == [KEY]

    assert (mill.home / "releases" / KEY / "v1/tokenizer.json").read_bytes() == whole


def test_nothing_is_built_from_a_damaged_input(mill):
    mill.build("*text_mix")
    mix = mill.project.artifact("text_mix")
    spoil(mix.path / next(iter(mix.manifest.files)))

    assert "text_mix was damaged" in failure(mill.project.materialize(KEY))
    assert mill.project.built == []
    assert mill.build()[:2] == ["text_mix", KEY]


def test_a_store_on_s3_and_its_copies_mend_each_other(mill_on_s3, bucket):
    mill = mill_on_s3
    mill.build()
    files = {key.split("/")[2]: key for key in bucket.keys() if "/files/" in key}  # noqa: SIM118
    spoil(mill.project.artifact(KEY).path / "tokenizer.json")
    bucket.put(files["text_mix"], b"rot")
    mill.store.mirror.evict("pdf_corpus", *mill.stored("pdf_corpus"))
    bucket.delete(files["pdf_corpus"])
    bucket.put(f"store/manifests/{KEY}_evaluation/{min(mill.stored(f'{KEY}_evaluation'))}.json", b"rot")

    status, said = mill("verify")

    assert (status, "fetched from S3 again" in said, "sent again" in said) == (1, True, True)
    assert mill("verify")[0] == 0
    assert mill.build() == ["pdf_corpus", f"{KEY}_evaluation"]


def documented(mill, start, **variables):
    """Run the one `tar` line of the manual that starts so."""
    (line,) = re.findall(rf"(?m)^tar .*{start}.*$", (ROOT / "docs/operations.md").read_text())
    mill.home.mkdir(exist_ok=True)
    subprocess.run(line, shell=True, check=True, cwd=mill.project.folder, env=os.environ | variables)


def test_the_documented_backups_restore_into_another_folder(mill, tmp_path, monkeypatch):
    mill.project.configure(destinations={KEY: [tmp_path / "out"]})
    mill.build()
    mill.add("gamma")
    mill.build()
    documented(mill, "-czf releases")
    documented(mill, "-czf home")
    shutil.rmtree(mill.home)

    documented(mill, "-xzf")
    assert mill("verify") == (0, "Checked 0 artifacts and 2 releases: all are whole.\n")
    assert mill("rollback", KEY)[0] == mill("approve", KEY)[0] == 0
    mill.build()
    assert (tmp_path / "out/current").readlink().name == "v3"

    shutil.unpack_archive("home.tar.gz", tmp_path / "moved", filter="tar")
    monkeypatch.setenv("TIDEMILL_HOME", str(tmp_path / "moved"))
    assert mill("verify") == (0, "Checked 8 artifacts and 2 releases: all are whole.\n")
    assert mill("adopt", "--yes")[0] == 0
    assert mill.build() == []
