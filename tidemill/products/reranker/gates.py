"""What the fp32 export must show to be quantised, and the INT8 model to be released."""

from tidemill.core.gates import Finding, Metrics, at_least, at_most, gate, not_applicable, with_remedy, worst
from tidemill.core.views import shown
from tidemill.data.retrieval.gates import too_few_queries
from tidemill.products.reranker.settings import RerankerSettings

_FEWEST_BYTES_TIMED = 10**7


@gate()
def matches_pytorch(metrics: Metrics, limits: RerankerSettings) -> Finding:
    """The export gives PyTorch's logits at other batch sizes and lengths than it was traced with."""
    if "pytorch_error" not in metrics:
        return not_applicable("the model came as ONNX, with no PyTorch weights")
    return at_most("largest difference from PyTorch", metrics["pytorch_error"], limits.max_export_error)


@gate()
def takes_any_shape(metrics: Metrics, limits: RerankerSettings) -> Finding:
    """A pair gets the same fp32 logits alone as in a padded batch."""
    return at_most("largest change with batch and padding", metrics["batch_effect"], limits.max_export_error)


@gate()
def keeps_ranking(metrics: Metrics, limits: RerankerSettings) -> Finding:
    """On queries that the search did not see, passages come in fp32's order, with the same one first."""
    return too_few_queries(metrics, limits) or worst(
        at_least("mean Spearman with fp32", metrics["spearman"], limits.min_spearman),
        at_least("top-1 agreement", metrics["top1_agreement"], limits.min_top1_agreement),
    )


@gate()
def ignores_batch(metrics: Metrics, limits: RerankerSettings) -> Finding:
    """A pair's score does not depend on its batch or its padding."""
    if metrics["dynamic"]:
        return not_applicable(f"reranker.allow_dynamic lets a score move, here by {shown(metrics['batch_effect'])}")
    return at_most("largest change with batch and padding", metrics["batch_effect"], limits.max_batch_effect)


@gate()
def is_smaller(metrics: Metrics, limits: RerankerSettings) -> Finding:
    """The model's files are a fraction of the fp32 model's."""
    return at_most("size over fp32's", metrics["size_ratio"], limits.max_size_ratio)


@gate()
def is_faster(metrics: Metrics, limits: RerankerSettings) -> Finding:
    """It beats fp32 in interleaved runs on the machine that builds."""
    if metrics["bytes"] / metrics["size_ratio"] < _FEWEST_BYTES_TIMED:
        return not_applicable("the model is so small that a call's overhead decides its speed")
    finding = at_least("speed over fp32's", metrics["speedup"], limits.min_speedup)
    return with_remedy(finding, "If another kind of CPU is to serve it, build there, or lower reranker.min_speedup.")
