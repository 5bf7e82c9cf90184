import logging
import shutil
import uuid
from dataclasses import replace

import pytest

from tests.embedder.models import save_tiny_embedder
from tests.support.pdfs import prose
from tests.support.project import Project
from tidemill.core.build import Work
from tidemill.core.files import write_jsonl
from tidemill.core.s3 import S3Settings
from tidemill.core.step import with_upstream
from tidemill.core.worker.perform import perform
from tidemill.engine.project import load_project
from tidemill.engine.running.run import Run
from tidemill.products.embedder.product import PRODUCT
from tidemill.products.embedder.settings import EmbedderSettings


class Workshop:
    """One project for all tests here, with text files for sources, so that each thing is built once."""

    def __init__(self, folder):
        self.folder, self.project = folder, Project(folder)
        (folder / "beir/qrels").mkdir(parents=True)
        passages = [prose(f"passage {at}", 1) for at in range(30)]
        write_jsonl(folder / "beir/corpus.jsonl", ({"_id": at, "text": text} for at, text in enumerate(passages)))
        write_jsonl(folder / "beir/queries.jsonl", ({"_id": at, "text": t[9:]} for at, t in enumerate(passages)))
        (folder / "beir/qrels/test.tsv").write_text("".join(f"{at}\t{at}\t1\n" for at in range(30)))
        (folder / "lines.txt").write_text("\n".join(prose(at, 6) for at in range(8)))
        self.project.configure(
            products=["embedder"],
            calibration={"mix": {"lines": "lines.txt"}},
            benchmark={"source": "beir"},
            embedder={"model": save_tiny_embedder(folder / "qwen3"), "size_budget": 0},
        )

    def build(self, **embedder):
        project = load_project({"embedder": embedder}, self.project.file)
        log = logging.getLogger("tidemill")
        run = Run(project, uuid.uuid4().hex, lambda request, _: perform(request).manifest.fingerprint, None, log)
        self.step = PRODUCT.steps(project.settings)
        self.built = {key: run.materialize(step).artifact for key, step in with_upstream([self.step]).items()}
        return self.built["nvfp4_checkpoint"]

    def copy(self, checkpoint):
        folder = shutil.copytree(checkpoint.path, self.folder / uuid.uuid4().hex, copy_function=shutil.copyfile)
        return replace(checkpoint, path=folder)

    def measure(self, checkpoint):
        from tidemill.products.embedder.evaluate import evaluate

        out = self.folder / uuid.uuid4().hex
        out.mkdir()
        work = Work(self.built | {"candidate": checkpoint}, {}, out, out, out, None, lambda *_: None, S3Settings())
        return evaluate(EmbedderSettings(), work).metrics

    def failures(self, checkpoint):
        """The text of each gate that it fails, under the default thresholds."""
        metrics = self.measure(checkpoint)
        verdicts = (gate.verdict(metrics, EmbedderSettings()) for gate in self.step.gates)
        return {each.gate: each.text for each in verdicts if each.status == "failed"}


@pytest.fixture(scope="session")
def workshop(tmp_path_factory):
    return Workshop(tmp_path_factory.mktemp("embedder"))
