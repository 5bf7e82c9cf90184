import pytest

from tidemill.core.build import Lookup, Work
from tidemill.core.s3 import S3Settings, connect
from tidemill.core.store import Store
from tidemill.data.sources import PinnedSource, TextSource, pin_source, read_texts, sample_texts, streams


class Reader:
    """Pins and reads sources as a build's `resolve` and its worker would."""

    def __init__(self, home):
        self.home, self.s3, self.warnings = home, S3Settings(), []

    def pin(self, path, **options):
        lookup = Lookup(Store(self.home), lambda: connect(self.s3), self.warnings.append)
        pinned = pin_source("sources[0]", TextSource(path=str(path), **options), lookup)
        return PinnedSource(**pinned.model_dump(mode="json"))

    @property
    def work(self):
        return Work({}, {}, self.home, self.home, self.home, Store(self.home).cache, lambda *_: None, self.s3)

    def texts(self, path, **options):
        return list(read_texts(self.pin(path, **options), self.work))

    def sample(self, path, count, seed=1, **options):
        return sample_texts([self.pin(path)], self.work, count, seed, **options)


@pytest.fixture
def reader(tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "PAUSES", (0, 0, 0))
    return Reader(tmp_path / ".home")
