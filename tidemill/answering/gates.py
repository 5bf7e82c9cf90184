"""The checks on answers: of each candidate before its release, and of the releases as one stack."""

from tidemill.answering.settings import AnsweringSettings
from tidemill.core.gates import (
    NOT_ASKED_FOR,
    NOT_MEASURED,
    Finding,
    Metrics,
    Status,
    at_least,
    at_most,
    gate,
    not_applicable,
    too_little,
    worst,
)
from tidemill.core.views import counted

_NO_QUESTIONS = "answering.questions names no file"
_FEWEST_OF_YOURS, _TO_TRUST_A_MEAN = 5, 50
_MEASURES = {
    "evidence_page": "the share with an evidence page among the first five",
    "ndcg": "nDCG@10",
    "attempts": "the share on which it does not abstain",
    "right_abstentions": "the share of right abstentions",
    "right_answers": "the share of right answers",
}


@gate()
def keeps_first_passage(metrics: Metrics, limits: AnsweringSettings) -> Finding:
    """The released embedder and reranker put the right passage first about as often as at full precision."""
    if not metrics["searches_compressed"]:
        return not_applicable("neither an embedder nor a reranker is released")
    change, floor = metrics["right_first_change"], -limits.max_first_passage_drop
    # A few questions cannot show that little is lost, but they can show that much is.
    if change["questions"] < limits.min_questions and not (change["questions"] > 1 and change["high"] < floor):
        return not_applicable(f"it needs {limits.min_questions:,} questions, and has {change['questions']:,}")
    finding = at_least("change in right passages first", round(change["mean"], 9), floor)
    interval = f"95% interval {change['low']:+.3f} to {change['high']:+.3f} over {change['questions']:,} questions"
    return finding.model_copy(update={"text": f"{finding.text}, {interval}"})


@gate(table="answering")
def answers_better_than_base(metrics: Metrics, limits: AnsweringSettings) -> Finding:
    """From the same passages, it answers held-out questions better than its base model, and invents no more."""
    found = metrics["grounded"]
    if found["questions"] < limits.min_judged_questions:
        remedy = "Add documents, name instructions.teacher, or give answers in answering.questions."
        return too_little("held-out questions", found["questions"], limits.min_judged_questions, remedy)
    gain, faults = found["f1_gain"], []
    finding = at_least("gain in F1", gain["mean"], limits.min_answer_gain)
    if finding.status == "passed" and gain["low"] <= 0:
        faults.append("so few questions could give that by chance")
    if found["yours"] >= _FEWEST_OF_YOURS and found["f1_gain_on_yours"] < 0:
        faults.append("it is worse on your questions")
    if found["right_change"]["high"] < 0:
        faults.append("its answers are shorter, but fewer of them are right")
    if found["questions_without_answer"] and found["invents"] > found["base_invents"]:
        faults.append("it invents more when there is no answer")
    whose = f"{counted(found['questions'], 'question')}, {found['yours']:,} of them yours"
    text = "; ".join([finding.text, *faults, f"{_interval(gain)} over {whose}"])
    return finding.model_copy(update={"text": text, "status": "failed" if faults else finding.status})


@gate(table="answering")
def beats_stock_model(metrics: Metrics, limits: AnsweringSettings) -> Finding:
    """On your questions, or else the teacher's, search is better with the tuned model than with the stock one."""
    found = metrics["tuning"]
    if found["questions"] < limits.min_judged_questions:
        text = (
            f"{NOT_MEASURED}it needs {limits.min_judged_questions:,} questions whose evidence is known, and has "
            f"{found['questions']:,}. Set answering.questions or instructions.teacher"
        )
        return Finding(status="failed", text=text)
    search, new = found["search"], found.get("new_documents")
    # Where the words alone already find every passage, a better embedder shows only by itself.
    # And a ruined one leaves the ranking to the words, which can pass for a gain.
    changes = [found[name] for name in ("search", "alone") if name in found]
    gains = min(round(each["mean"], 9) for each in changes) >= 0 < max(round(each["mean"], 9) for each in changes)
    chance = gains and found["questions"] < _TO_TRUST_A_MEAN and all(each["low"] <= 0 for each in changes)
    harms = bool(new and new["questions"] > 1 and new["high"] < 0)
    text = (
        f"nDCG@10 of the whole search changes by {search['mean']:+.3f} ({_interval(search)}) on "
        f"{counted(found['questions'], 'question')}, which are {found['whose']}"
    )
    if "alone" in found:
        text += f"; that of the embedder alone by {found['alone']['mean']:+.3f}"
    text += "; it is clearly worse on documents that it was not tuned on" * harms
    text += f"; fewer than {_TO_TRUST_A_MEAN} questions could give that by chance" * chance
    passes = gains and not (harms or chance)
    return Finding(status="passed" if passes else "failed", text=text, figure=search["mean"], threshold=0)


@gate(table="answering")
def keeps_general_search(metrics: Metrics, limits: AnsweringSettings) -> Finding:
    """On everyday questions that have nothing to do with the documents, it has not lost too much."""
    general = metrics["tuning"]["general"]
    return at_most(
        "fall in nDCG@10 on general text", general["stock_ndcg"] - general["ndcg"], limits.max_general_ndcg_drop
    )


def _interval(change: Metrics) -> str:
    return f"95% interval {change['low']:+.3f} to {change['high']:+.3f}"


@gate(table="answering")
def keeps_your_answers(metrics: Metrics, limits: AnsweringSettings) -> Finding:
    """On your questions, the stack with this model is not clearly worse than with the stock model in its place."""
    if "your_questions" not in metrics:
        return not_applicable(_NO_QUESTIONS)
    findings = []
    for name, change in metrics["your_questions"]["changes"].items():
        beyond_doubt = change["questions"] > 1 and change["high"] < 0
        failed = beyond_doubt and round(change["mean"], 9) < -limits.max_question_drop
        text = (
            f"{_MEASURES[name]} changes by {change['mean']:+.3f} (95% interval {change['low']:+.3f} to "
            f"{change['high']:+.3f} over {counted(change['questions'], 'question')})"
        )
        status: Status = "failed" if failed else "passed"
        findings.append(Finding(status=status, text=text, figure=change["mean"], threshold=-limits.max_question_drop))
    failures = [each for each in findings if each.status == "failed"]
    return (
        worst(*failures or findings[:2])
        if findings
        else not_applicable("none of your questions has what this model is judged by")
    )


@gate(table="answering")
def meets_your_floors(metrics: Metrics, limits: AnsweringSettings) -> Finding:
    """On your questions, the stack finds the evidence and answers rightly at least as often as you have asked."""
    floors = {"evidence_page": limits.min_evidence_pages, "right_answers": limits.min_right_answers}
    if not any(floors.values()):
        return not_applicable(f"{NOT_ASKED_FOR}answering.min_evidence_pages and min_right_answers are 0")
    if "your_questions" not in metrics:
        return Finding(status="failed", text=f"a floor is set, and {_NO_QUESTIONS}")
    trial, findings = metrics["your_questions"], []
    for name in (name for name in trial["floors"] if floors[name]):
        if name in trial["figures"]:
            findings.append(at_least(_MEASURES[name], trial["figures"][name], floors[name]))
        else:
            findings.append(Finding(status="failed", text=f"{_MEASURES[name]} has a floor, and could not be measured"))
    return worst(*findings) if findings else not_applicable(f"{NOT_ASKED_FOR}no floor is set for this model")
