"""A small search task on everyday subjects, which shows whether tuning has cost a model its sense of meaning.

A language model wrote it. Each question shares few words with its passage, and the others on its subject compete.
"""

from importlib import resources

from tidemill.answering.models.embedders import Embedder
from tidemill.answering.models.rerankers import Reranker
from tidemill.data.retrieval.metrics import ndcg
from tidemill.data.retrieval.nearest import Vectors


def embedder_ndcg(embedder: Embedder) -> list[float]:
    """Return the nDCG@10 of each question, searched among all the passages."""
    questions, passages = zip(*(pair for subject in _subjects() for pair in subject), strict=True)
    similarities = embedder.embed("query", questions) @ embedder.embed("document", passages).T
    return [_ndcg(scores, right) for right, scores in enumerate(similarities)]


def reranker_ndcg(reranker: Reranker) -> list[float]:
    """Return the nDCG@10 of each question, among the passages on its subject."""
    return [
        _ndcg(reranker.scores(question, [passage for _, passage in subject]), right)
        for subject in _subjects()
        for right, (question, _) in enumerate(subject)
    ]


def _ndcg(scores: Vectors, right: int) -> float:
    """Return the nDCG@10 of scores under which the right passage loses every tie, as it does if they are not finite."""
    rank = int((~(scores < scores[right])).sum()) - 1
    return ndcg([*([""] * rank), "right"], {"right": 1})


def _subjects() -> list[list[tuple[str, str]]]:
    text = (resources.files(__package__) / "general.tsv").read_text(encoding="utf-8")
    lines = (subject.splitlines() for subject in text.strip().split("\n\n"))
    return [[(question, passage) for question, passage in (line.split("\t") for line in each)] for each in lines]
