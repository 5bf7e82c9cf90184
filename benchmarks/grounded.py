"""How well the default adapter answers people's questions from retrieved passages, beside its base model."""

import argparse
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import cache, partial
from pathlib import Path
from typing import Any

from benchmarks.harness import RESULTS, build, latest, print_table, remembered, teaching_minutes
from benchmarks.search import searches
from benchmarks.search_data import DataSet, data_set, project_beside
from tidemill.answering.answers.figures import figures_in
from tidemill.answering.answers.marks import without_marks
from tidemill.answering.answers.prompt import Conversation, prompt_for
from tidemill.answering.evaluation.cases import located
from tidemill.answering.evaluation.grading import declines
from tidemill.answering.generators import Sampling
from tidemill.answering.generators.local import LocalGenerator
from tidemill.answering.search.ranking import Hit
from tidemill.core.files import digest_of, read_jsonl
from tidemill.data.instructions.questions import Question, contains, token_f1
from tidemill.data.retrieval.metrics import mean, paired_interval
from tidemill.engine.project import Project, load_project

HERE = RESULTS / "grounded"
_PROMPTS = {
    "as served": "{question}",
    "asked for a phrase": "{question}\nAnswer with a short phrase or number copied from the text, and nothing else.",
    "asked to be brief": "Question: {question}\nShort answer:",
}
_BRIEF_GATES = {"adapter": {"validation_samples": 4}, "answering": {"judged_answers": 3}}  # they are not measured here
_TO_CHOOSE_A_PROMPT, _ANSWER_TOKENS = 20, 40


def figure_questions(data: Path) -> list[Question]:
    """Return a question on one year of each statement row, for every second company."""
    rows = list(read_jsonl(data / "filings" / "figures.jsonl"))
    left_out = sorted({_company(row["source"]) for row in rows})[1::2]
    questions = []
    for row in (each for each in rows if _company(each["source"]) in left_out):
        year = min(row["figures"], key=lambda year: digest_of([row["row"], year]))
        text = f"{_company(row['source']).title()}: what was '{row['row']}' in {year}?"
        questions.append(
            Question(question=text, answers=[row["figures"][year]], source=row["source"], pages=[row["page"]])
        )
    return questions


def _company(source: str) -> str:
    return source.partition("_")[0]


def right_number(answer: str, question: Question) -> float:
    """Return 1 if the first number that the question does not have is the expected one."""
    asked = {each.value for each in figures_in(question.question)}
    stated = [each.value for each in figures_in(answer) if each.value not in asked and not 1990 < each.value < 2030]
    return float(stated[:1] == [each.value for each in figures_in(question.answers[0])][:1])


def train(folder: Path, settings: dict[str, Any]) -> dict[str, Any]:
    project, _ = build(folder, settings, "qlora_adapter")
    return {
        "CPU-minutes to teach and train": teaching_minutes(project),
        "training tokens": latest(project, "qlora_adapter").metrics["training_tokens"],
    }


class Examination:
    """Puts questions to an adapter and to its base model, with the passages that the stock search finds."""

    def __init__(self, data: DataSet, project: Project, folder: Path) -> None:
        self.folder, self.search, self.settings = folder, searches(data)["tidemill"], project.settings
        self.generator = LocalGenerator.of_adapter(latest(project, "qlora_adapter"), "the adapter", gpu=False)
        self.hits = cache(lambda question: self.search.find(question, depth=50).hits)

    def answers(self, questions: Sequence[Question], prompt: str = "", *, with_evidence: bool = True) -> list[str]:
        """Return the adapter's answers, or with the name of a prompt the base model's. Each is kept on disk."""

        def answer(question: Question) -> str:
            file = self.folder / f"{digest_of([question.question, prompt, with_evidence])[:16]}.json"
            return str(remembered(file, partial(self._answer, question, prompt, with_evidence))["answer"])

        return list(map(answer, questions))

    def has_evidence(self, question: Question) -> bool:
        return any(contains(hit.passage.text, question.answers) for hit in self._quoted(question, True))

    def _quoted(self, question: Question, with_evidence: bool) -> Sequence[Hit]:
        hits, index = self.hits(question.question), self.search.index
        if not with_evidence:
            right = located(question, index).right
            hits = [hit for hit in hits if hit.passage not in right and not contains(hit.quoted, question.answers)]
        conversation = Conversation(question.question, self.settings.instructions.system_prompt)
        hits = hits[: self.settings.answering.passages]
        return prompt_for(conversation, hits, index if with_evidence else None, self.generator, _ANSWER_TOKENS).hits

    def _answer(self, question: Question, prompt: str, with_evidence: bool) -> dict[str, Any]:
        worded = _PROMPTS[prompt or "as served"].format(question=question.question)
        messages = Conversation(worded, self.settings.instructions.system_prompt).messages(
            self._quoted(question, with_evidence)
        )
        with self.generator.without_adapter() if prompt else nullcontext():
            said = without_marks(self.generator.generate(messages, Sampling(_ANSWER_TOKENS)).text)
        return question.model_dump() | {"prompt": prompt, "with_evidence": with_evidence, "answer": said}


def measure(
    exam: Examination, questions: Sequence[Question], score: Callable[[str, Question], float]
) -> dict[str, Any]:
    def scores(asked: Sequence[Question], prompt: str = "") -> list[float]:
        return list(map(score, exam.answers(asked, prompt), asked))

    no_answer, ours = exam.settings.instructions.no_answer, scores(questions)
    supported = [each for each in questions if exam.has_evidence(each)]
    deprived = exam.answers(questions[: len(questions) // 2], with_evidence=False)
    best = max(_PROMPTS, key=lambda prompt: mean(scores(questions[:_TO_CHOOSE_A_PROMPT], prompt)))
    theirs = scores(questions, best)
    return {
        "questions": len(questions),
        "evidence among the passages": len(supported) / len(questions),
        "adapter": mean(ours),
        "base model": mean(theirs),
        "its best prompt": best,
        "gain": "{:+.3f} ({:+.3f} to {:+.3f})".format(*paired_interval(ours, theirs)),
        "declines without evidence": mean([declines(each, no_answer) for each in deprived]),
        "declines with evidence": mean([declines(each, no_answer) for each in exam.answers(supported)]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="with biomedical/ and filings/")
    parser.add_argument("names", nargs="*", default=["biomedical", "filings"])
    parser.add_argument("--questions", type=int, default=100, help="how many are asked, in a fixed random order")
    arguments, rows = parser.parse_args(), []
    for name in arguments.names:
        data, folder = data_set(name, arguments.data), HERE / name
        questions, documents, score = data.questions, {}, lambda said, asked: token_f1(said, asked.answers)
        if name == "filings":
            questions, score = figure_questions(arguments.data), right_number
            documents = {"exclude": sorted({f"{_company(each.source)}_*" for each in questions})}
        settings = project_beside(data, folder, products=["adapter"], documents=documents, **_BRIEF_GATES)
        cost = remembered(folder / "training.json", partial(train, folder, settings))
        exam = Examination(data, load_project(file=folder.absolute() / "tidemill.toml"), folder / "answers")
        asked = sorted(questions, key=lambda each: digest_of(each.question))[: arguments.questions]
        rows.append({"data": name, **measure(exam, asked, score), **cost})
    print_table(rows)


if __name__ == "__main__":
    main()
