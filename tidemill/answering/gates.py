"""The checks on answers: of each candidate before its release, and of the releases as one stack."""

from tidemill.answering.settings import AnsweringSettings
from tidemill.core.gates import NOT_ASKED_FOR, Finding, Metrics, Status, at_least, gate, not_applicable, worst
from tidemill.core.views import counted

_NO_QUESTIONS = "answering.questions names no file"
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
