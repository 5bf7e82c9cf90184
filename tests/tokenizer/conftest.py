import pytest
from tokenizers import Tokenizer

from tests.support.texts import sentences, write_texts
from tidemill.core.build import Lookup
from tidemill.core.s3 import S3Settings
from tidemill.core.store import Store
from tidemill.core.worker.perform import perform
from tidemill.core.worker.request import BuildRequest
from tidemill.data.documents.settings import MaskSettings
from tidemill.products.tokenizer import EVALUATE, MIX, TRAIN
from tidemill.products.tokenizer.settings import TokenizerSettings


class Builds:
    """The product's builds on given lines, without Dagster."""

    def __init__(self, folder, texts=None, shares=None, **settings):
        texts = texts or {language: sentences(language, 400) for language in ("hindi", "english")}
        languages = {
            name: {"share": (shares or {}).get(name, 1), "sources": [str(write_texts(folder / f"{name}.jsonl", lines))]}
            for name, lines in texts.items()
        }
        self.settings = TokenizerSettings.model_validate({"languages": languages, "vocab_size": 480} | settings)
        self.store = Store(folder / "store")

    def mix(self):
        return self._make(MIX)

    def train(self):
        return self._make(TRAIN, text_mix=self.mix())

    def evaluate(self):
        return self._make(EVALUATE, candidate=self.train(), text_mix=self.mix())

    def tokenizer(self):
        return Tokenizer.from_file(str(self.train().path / "tokenizer.json"))

    def judge(self, gate, **thresholds):
        metrics = self.train().metrics | self.evaluate().metrics
        return gate.verdict(metrics, self.settings.model_copy(update=thresholds))

    def _make(self, build, **inputs):
        settings = build.settings.pick(self.settings, MaskSettings())
        resolved = build.resolve(settings, Lookup(self.store, None, print)) if build.resolve else {}
        request = BuildRequest.of(build, settings, resolved, inputs, self.store, S3Settings())
        return self.store.find(build.key, request.fingerprint) or perform(request)


@pytest.fixture(scope="session")
def builds(tmp_path_factory):
    return lambda *arguments, **settings: Builds(tmp_path_factory.mktemp("tokenizer"), *arguments, **settings)


@pytest.fixture(scope="session", params=["words", "superwords"])
def either_mode(request, builds):
    return builds(superwords=request.param == "superwords")
