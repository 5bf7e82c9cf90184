"""The evaluation in which an adapter and its base model answer the same questions from the same passages."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from tidemill.answering.evaluation.candidate import on_your_questions
from tidemill.answering.evaluation.cases import Case, located
from tidemill.answering.evaluation.grading import declines, score_of
from tidemill.answering.evaluation.results import Result, change_in
from tidemill.answering.evaluation.trial import Trial, corpus_index
from tidemill.answering.generators.local import LocalGenerator
from tidemill.answering.models.hardware import on_gpu
from tidemill.answering.settings import MeasureSettings
from tidemill.core.build import Outcome, Work
from tidemill.core.files import read_jsonl, write_jsonl
from tidemill.core.store import Artifact
from tidemill.core.views import SIDE_BY_SIDE, counted, table
from tidemill.data.documents import CORPUS
from tidemill.data.instructions import DATASET, HELD_OUT_FILE
from tidemill.data.instructions.questions import Question, contains, plain_words
from tidemill.data.retrieval.metrics import mean, paired_interval

_ANSWERABLE_FOR_EACH_WITHOUT = 3


def try_candidate(settings: MeasureSettings, work: Work) -> Outcome:
    """Ask the user's questions and then held-out ones, and some of them again with their evidence taken away."""
    dataset, index = work.inputs[DATASET.key], corpus_index(settings, work)
    given = [Question(**each) for each in work.resolved.get("questions", ())]
    trained = _trained_questions(dataset)
    unseen = [each for each in given if tuple(plain_words(each.question)) not in trained]
    own = [each for each in unseen if each.answers and each.answerable][: settings.judged_answers]
    untrained = (each for each in _held_out(dataset) if tuple(plain_words(each.question)) not in trained)
    held_out = list(islice(untrained, settings.judged_answers - len(own)))
    unanswerable = [each for each in unseen if not each.answerable][: settings.judged_answers]
    trial = Trial.of_cases(index, [located(each, index) for each in (*own, *held_out, *unanswerable)], settings, work)
    found = trial.by_models("the stock models", trial.stock_embedder(), trial.stock_reranker()) if trial.cases else []
    answerable = found[: len(own) + len(held_out)]
    deprived = (_without_evidence(each) for each in answerable if each.case.right)
    without = [*found[len(answerable) :], *islice(deprived, len(answerable) // _ANSWERABLE_FOR_EACH_WITHOUT)]
    without = [each for each in without if each.found.hits]

    generator = LocalGenerator.of_adapter(work.inputs["candidate"], "the adapter", on_gpu(settings.device))
    ours, ours_without = _ask(trial, generator, answerable, without)
    with generator.without_adapter():
        generator.name = "its base model"
        base, base_without = _ask(trial, generator, answerable, without)

    scores = {"adapter": list(map(_score, ours)), "base": list(map(_score, base))}
    invents = [[not declines(said, settings.no_answer) for said in each] for each in (ours_without, base_without)]
    answers = {
        "questions": len(ours),
        "yours": len(own),
        "seen_in_training": len(given) - len(unseen),
        "f1": mean(scores["adapter"]),
        "base_f1": mean(scores["base"]),
        "f1_gain": paired_interval(scores["adapter"], scores["base"])._asdict(),
        "f1_gain_on_yours": mean(scores["adapter"][: len(own)]) - mean(scores["base"][: len(own)]),
        "right": mean([each.answered_rightly for each in ours]),
        "base_right": mean([each.answered_rightly for each in base]),
        "right_change": change_in("right_answers", ours, base),
        "refuses": mean([declines(each.answer or "", settings.no_answer) for each in ours]),
        "questions_without_answer": len(without),
        "invents": mean(invents[0]),
        "base_invents": mean(invents[1]),
    }
    rows = [_row(each.case, theirs.answer, each.answer) for each, theirs in zip(ours, base, strict=True)]
    rows_without = [
        _row(each.case, *said) | {"expected": "(none)"}
        for each, *said in zip(without, base_without, ours_without, strict=True)
    ]
    write_jsonl(work.out / "answers.jsonl", [*rows, *rows_without])
    yours = on_your_questions(ours[: len(own)], base[: len(own)], ["right_answers"])
    return Outcome(
        metrics={
            "summary": _summary(answers),
            "grounded": answers,
            "had_enough": len(ours) == settings.judged_answers,
            **({"your_questions": yours} if given else {}),
        },
        views={SIDE_BY_SIDE: table(rows), "answers_without_evidence": table(rows_without)},
        documents=work.inputs[CORPUS.key].manifest.documents,
    )


def _ask(
    trial: Trial, generator: LocalGenerator, answerable: Sequence[Result], without: Sequence[Result]
) -> tuple[list[Result], list[str]]:
    # Widening a passage to its section would bring the evidence back.
    return trial.answered(answerable, generator, len(answerable)), trial.answers(without, generator, widen=False)


def _held_out(dataset: Artifact) -> Iterator[Question]:
    """Yield the dataset's held-out questions in a fair order."""
    for row in sorted(read_jsonl(dataset.path / HELD_OUT_FILE), key=lambda row: row["id"]):
        yield Question(question=row["question"], answers=row["answers"], source=row["source"], pages=row["pages"])


def _trained_questions(dataset: Artifact) -> set[tuple[str, ...]]:
    samples = (each for each in read_jsonl(dataset.path / "train.jsonl") if each["kind"] != "continuation")
    return {tuple(plain_words(each.get("question") or each["messages"][-2]["content"])) for each in samples}


def _without_evidence(result: Result) -> Result:
    """Return the result with only those passages that neither are its evidence nor have its answer."""
    case = result.case
    hits = [hit for hit in result.found.hits if hit.passage not in case.right]
    hits = [hit for hit in hits if not contains(hit.quoted, [*case.question.answers, *_first_figure(case)])]
    return replace(result, found=replace(result.found, hits=hits))


def _first_figure(case: Case) -> list[str]:
    """Return the figure that an answer opens with, since a table has it without its unit."""
    return [word for answer in case.question.answers for word in answer.split()[:1] if any(map(str.isdigit, word))]


def _score(result: Result) -> float:
    return score_of(result.case.question, result.answer or "")


def _row(case: Case, base: str | None, adapter: str | None) -> dict[str, Any]:
    expected = next(iter(case.question.answers), "")
    return {"question": case.question.question, "expected": expected, "base model": base, "adapter": adapter}


def _summary(answers: dict[str, Any]) -> str:
    if not answers["questions"]:
        return "no question to ask"
    whose = f"{counted(answers['questions'], 'question')}, {answers['yours']:,} of them yours"
    text = f"F1 {answers['base_f1']:.0%} → {answers['f1']:.0%} on {whose}"
    if answers["questions_without_answer"]:
        text += f"; invents without evidence {answers['base_invents']:.0%} → {answers['invents']:.0%}"
    return text
