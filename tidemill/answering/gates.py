"""The check on the stack as a whole. Its parts are released already, so it fails the run and takes none back."""

from tidemill.answering.settings import AnsweringSettings
from tidemill.core.gates import Finding, Metrics, at_least, gate, not_applicable


@gate()
def keeps_first_passage(metrics: Metrics, limits: AnsweringSettings) -> Finding:
    """The released embedder and reranker put the right passage first about as often as at full precision."""
    if not metrics["searches_compressed"]:
        return not_applicable("neither an embedder nor a reranker is released")
    change, floor = metrics["right_first_change"], -limits.max_first_passage_drop
    # A few questions cannot show that little is lost, but they can show that much is.
    if metrics["questions"] < limits.min_questions and not (metrics["questions"] > 1 and change["high"] < floor):
        return not_applicable(f"it needs {limits.min_questions:,} questions, and has {metrics['questions']:,}")
    finding = at_least("change in right passages first", round(change["mean"], 9), floor)
    interval = f"95% interval {change['low']:+.3f} to {change['high']:+.3f} over {metrics['questions']:,} questions"
    return finding.model_copy(update={"text": f"{finding.text}, {interval}"})
