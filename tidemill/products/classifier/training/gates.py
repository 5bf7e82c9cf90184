"""What a trained classifier must show to be converted."""

from tidemill.core.gates import Finding, Metrics, at_least, at_most, gate, with_remedy, worst
from tidemill.products.classifier.settings import ClassifierSettings


@gate()
def beats_linear_model(metrics: Metrics, limits: ClassifierSettings) -> Finding:
    """On held-out rows, it is right at least as often as a linear model on the frozen embeddings."""
    held_out, gain = metrics["held_out"], metrics["gain_over_linear"]
    finding = at_least("held-out accuracy", held_out["accuracy"], max(held_out["base_accuracy"], limits.min_accuracy))
    interval = f"a gain of {gain['mean']:+.3f} (95% interval {gain['low']:+.3f} to {gain['high']:+.3f})"
    finding = finding.model_copy(update={"text": f"{finding.text}, {interval} on {held_out['rows']:,} rows"})
    return with_remedy(finding, "Add rows, or mend the labels of the commonest confusions.")


@gate()
def saved_models_work(metrics: Metrics, limits: ClassifierSettings) -> Finding:
    """The saved model knows rows that it was trained on no worse than new ones, and its INT8 form decides alike."""
    least = metrics["held_out"]["accuracy"] - limits.max_accuracy_drop
    return worst(
        at_least("accuracy on its own rows", metrics["accuracy_on_trained_rows"], least),
        at_most("share of decisions that INT8 changes", metrics["int8_changed_share"], limits.max_changed_share.int8),
    )
