"""What an adapter must show to be released."""

from tidemill.adapter.settings import AdapterSettings
from tidemill.gates import Finding, Metrics, at_least, at_most, gate, not_applicable, too_little, worst

_MORE = "Add documents, or raise instructions.validation_share."


@gate()
def beats_base_model(metrics: Metrics, limits: AdapterSettings) -> Finding:
    """Loss on held-out passages is lower than the base model's."""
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
    if (tokens := metrics["compared_tokens"]) < limits.min_validation_tokens:
        return too_little("validation tokens that no release saw", tokens, limits.min_validation_tokens, _MORE)
    rises = metrics["loss_rise_over"].items()
    return worst(*(at_most(f"relative rise over {name}", rise, limits.max_release_loss_rise) for name, rise in rises))


@gate()
def answers_are_sound(metrics: Metrics, limits: AdapterSettings) -> Finding:
    """Answers to the configured prompts are neither empty nor degenerate."""
    if not metrics["answers"]:
        return not_applicable("adapter.prompts is empty")
    return worst(
        at_most("repetition", metrics["answer_repetition"], limits.max_answer_repetition),
        at_least("shortest answer's length", metrics["shortest_answer"], limits.min_answer_characters),
    )
