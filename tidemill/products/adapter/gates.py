"""What an adapter must show to be released."""

from tidemill.core.gates import (
    NOT_ASKED_FOR,
    NOT_MEASURED,
    Finding,
    Metrics,
    at_least,
    at_most,
    gate,
    not_applicable,
    too_little,
    worst,
)
from tidemill.core.views import shown
from tidemill.products.adapter.intervals import written
from tidemill.products.adapter.settings import AdapterSettings

_MORE = "Add documents, or raise instructions.validation_share."


@gate()
def beats_base_model(metrics: Metrics, limits: AdapterSettings) -> Finding:
    """Loss on held-out samples is lower than the base model's."""
    if metrics["validation_tokens"] < limits.min_validation_tokens:
        return too_little("validation tokens", metrics["validation_tokens"], limits.min_validation_tokens, _MORE)
    # An adapter that changes nothing must fail even when the user asks for no margin.
    return at_least("relative fall in validation loss", metrics["improvement"], max(limits.min_improvement, 1e-6))


@gate()
def keeps_general_ability(metrics: Metrics, limits: AdapterSettings) -> Finding:
    """Loss on general text, unrelated to the documents, has not risen past the tolerance."""
    return at_most("relative rise in general loss", metrics["general_loss_rise"], limits.max_general_loss_rise)


@gate()
def no_worse_than_release(metrics: Metrics, limits: AdapterSettings) -> Finding:
    """Validation loss is no worse than that of the current release, or of the best one kept."""
    if "not_compared" in metrics:
        return not_applicable(metrics["not_compared"])
    tokens = metrics["compared_tokens"]
    if tokens < limits.min_validation_tokens:
        return too_little("validation tokens that no release saw", tokens, limits.min_validation_tokens, _MORE)
    findings = []
    for name, rise in metrics["loss_rise_over"].items():
        finding = at_most(f"relative rise over {name}", rise, limits.max_release_loss_rise)
        if finding.status == "failed" and not metrics["surely_worse_than"][name]:
            text = f"relative rise over {name} is {shown(rise)}, which on so few answers may be chance"
            finding = finding.model_copy(update={"status": "passed", "text": text})
        findings.append(finding)
    return worst(*findings)


@gate()
def answers_are_sound(metrics: Metrics, limits: AdapterSettings) -> Finding:
    """Answers to the configured prompts are neither empty nor degenerate."""
    if not metrics["answers"]:
        return not_applicable("adapter.prompts is empty")
    return worst(
        at_most("repetition", metrics["answer_repetition"], limits.max_answer_repetition),
        at_least("shortest answer's length", metrics["shortest_answer"], limits.min_answer_characters),
    )


@gate()
def knows_the_documents(metrics: Metrics, limits: AdapterSettings) -> Finding:
    """Closed-book answers about trained passages gain more than those about passages kept out of training."""
    found = metrics["knowledge"]
    if not found:
        if not metrics["teaches_facts"]:
            return not_applicable(f"{NOT_ASKED_FOR}instructions.mix has no closed-book samples")
        text = f"{NOT_MEASURED}there are no questions. Set instructions.teacher or adapter.questions."
        return Finding(status="warned", text=text)
    asked = found["trained"]["questions"]
    if asked < limits.min_knowledge_questions:
        remedy = "Add to adapter.questions, or raise instructions.held_back_facts."
        return too_little("questions about trained passages", asked, limits.min_knowledge_questions, remedy)
    trained, control, releases = found["trained"], found["control"], metrics.get("release_knowledge", {})
    finding = at_least("gain in right answers beyond the control's", found["net_gain"], limits.min_knowledge_gain)
    faults = [f"it knows less than {name}" for name, each in releases.items() if each["change"]["high"] < 0]
    if finding.status == "passed" and trained["gain"]["low"] <= 0:
        faults.append("so few questions could give that by chance")
    scores = [("base", trained["base"]), ("adapter", trained["adapter"])]
    scores += [(name, each["accuracy"]) for name, each in releases.items()]
    on_control = f"{control['gain']['value']:+.0%} on {control['questions']:,}" if control["questions"] else "none"
    seen = f"{', '.join(f'{name} {written(score)}' for name, score in scores)} of {asked:,}; control {on_control}"
    text = "; ".join([finding.text, *faults, seen])
    return finding.model_copy(update={"text": text, "status": "failed" if faults else finding.status})
