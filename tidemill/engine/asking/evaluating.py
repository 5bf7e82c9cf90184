"""Measuring BM25, the stock models and the current stack on a file of questions, outside any build."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic_core import to_jsonable_python

from tidemill.answering import ADAPTER, EMBEDDER, MEASURE, RERANKER, pin_stock_models
from tidemill.answering.evaluation.cases import located
from tidemill.answering.evaluation.grading import Grader
from tidemill.answering.evaluation.results import Result
from tidemill.answering.evaluation.trial import Trial
from tidemill.answering.models.embedders import EmbeddingModel
from tidemill.answering.search.index import Index, add_documents, cut_documents
from tidemill.answering.settings import MeasureSettings
from tidemill.core.build import Lookup
from tidemill.core.errors import TidemillError
from tidemill.core.s3 import connect
from tidemill.data.documents import CORPUS
from tidemill.data.documents.corpus import read_documents
from tidemill.data.instructions.questions import Question
from tidemill.engine.asking.parts import current_release, generator_of, reranker_of
from tidemill.engine.project import Project


def evaluate_stacks(
    project: Project,
    questions: Sequence[Question],
    grade: Grader,
    most_answers: int,
    progress: Callable[[str, int, int], None],
    warn: Callable[[str], None],
) -> dict[str, list[Result]]:
    """Return the results in the whole corpus, under `bm25`, `stock` and, if anything is released, `released`."""
    corpus = project.store.find_latest(CORPUS.key)
    if not corpus:
        raise TidemillError(f"{CORPUS.key} has not been built yet. Run `tidemill build search_index`.")
    tables = (getattr(project.settings, name) for name in MEASURE.sections)
    settings = MeasureSettings.pick(*tables, project.settings)
    stock = pin_stock_models(settings, Lookup(project.store, partial(connect, project.settings.s3), warn))
    with TemporaryDirectory(prefix="tidemill-") as folder:
        scratch = Path(folder)
        add_documents(scratch / "index", cut_documents(read_documents(corpus.path), settings.passage_words))
        index = Index.open(scratch / "index")
        cases = [located(each, index) for each in questions]
        trial = Trial(index, cases, settings, to_jsonable_python(stock), scratch, project.store.cache, progress)
        stacks = _searched(project, trial)
        if most_answers and any(each.answers for each in questions):
            stacks |= _answered(project, stacks, partial(trial.answered, most=most_answers, grade=grade))
        return stacks


def _searched(project: Project, trial: Trial) -> dict[str, list[Result]]:
    embedder, reranker = trial.stock_embedder(), trial.stock_reranker()
    stacks = {"bm25": trial.by_bm25(), "stock": trial.by_models("the stock models", embedder, reranker)}
    released = {key: current_release(project, key) for key in (EMBEDDER, RERANKER, ADAPTER)}
    if release := released[EMBEDDER]:
        embedder = EmbeddingModel.of_checkpoint(release.open())
    if released[RERANKER]:
        reranker = reranker_of(project, None).value
    if released[EMBEDDER] or released[RERANKER]:
        stacks["released"] = trial.by_models("the releases", embedder, reranker)
    elif released[ADAPTER]:
        stacks["released"] = stacks["stock"]
    return stacks


def _answered(
    project: Project, stacks: dict[str, list[Result]], answer: Callable[..., list[Result]]
) -> dict[str, list[Result]]:
    """Have the stock model answer for BM25 and the stock stack, and the current one for the releases."""
    generator = generator_of(project, stock=True).value
    answered = {name: answer(stacks[name], generator) for name in ("bm25", "stock")}
    if "released" in stacks:
        del generator  # so that two large models are not loaded at once
        answered["released"] = answer(stacks["released"], generator_of(project).value)
    return answered
