import os
import random
import zlib

import pytest

from tests.support.pdfs import write_pdf
from tidemill.cli import main
from tidemill.cli.instance import update_instance
from tidemill.data.documents.corpus import read_documents


class Mill:
    """A tokenizer project whose documents each have a word of their own, and its command line in this process."""

    KEY = "tokenizer_json"

    def __init__(self, project, capsys):
        self.project, self.capsys, self.pdfs = project, capsys, project.folder / "pdfs"
        self.home = project.load().home
        project.configure(
            products=["tokenizer"],
            documents={"ocr_languages": [], "processes": 1},
            tokenizer={"vocab_size": 330, "max_tokens_per_word": 10, "min_held_out_bytes": 1},
        )
        for name in ("alpha", "beta", "secret"):
            self.add(name)

    def __call__(self, *arguments):
        self.capsys.readouterr()
        status = main(list(map(str, arguments)))
        return status, "".join(self.capsys.readouterr())

    @property
    def store(self):
        return self.project.load().store

    def add(self, name, file=None, pages=1):
        chance = random.Random(name)
        words = ["".join(chance.choices("abdegiklmnoprstu", k=5)) for _ in range(12)]
        lines = [f"The zq{name}qz {' '.join(chance.choices(words, k=7))}." for _ in range(24 * pages)]
        return write_pdf(self.pdfs / (file or f"{name}.pdf"), *("\n\n".join(lines[at::pages]) for at in range(pages)))

    def build(self, selection="*", **options):
        self.project.build(selection, **options)
        return self.project.built

    def stored(self, key=KEY):
        return {fingerprint for each, fingerprint in self.store.contents() if each == key}

    def holding(self, name, folder=None):
        """The files that have the document's word."""
        return self.with_text(f"zq{name}qz", folder)

    def with_text(self, word, folder=None):
        """The files that have it: plain, in a cache entry or in a corpus."""
        found = []
        for path in filter(lambda path: path.is_file(), (folder or self.home).rglob("*")):
            data = path.read_bytes()
            if path.suffix == ".parquet":
                data = " ".join(each.text for each in read_documents(path.parents[1])).encode()
            elif "cache" in path.parts:
                data = zlib.decompress(data)
            found += [path] if word.encode() in data else []
        return found


@pytest.fixture
def mill(project, monkeypatch, capsys):
    def update_if_watched(*arguments):
        """Updating Dagster's pages starts a Python, so it is done only for a test that sets DAGSTER_HOME to look."""
        if "DAGSTER_HOME" in os.environ:
            update_instance(*arguments)

    for command in ("adopt", "releases"):
        monkeypatch.setattr(f"tidemill.cli.{command}.update_instance", update_if_watched)
    monkeypatch.chdir(project.folder)
    return Mill(project, capsys)


@pytest.fixture
def mill_on_s3(mill, bucket):
    mill.project.configure(s3={"endpoint_url": bucket.endpoint}, store={"url": f"{bucket.url}/store"})
    return mill
