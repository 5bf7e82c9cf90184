"""What a checkpoint must show to be released."""

from tidemill.core.gates import (
    NOT_ASKED_FOR,
    Finding,
    Metrics,
    at_least,
    at_most,
    gate,
    not_applicable,
    too_little,
    worst,
)
from tidemill.data.retrieval.gates import too_few_queries
from tidemill.products.embedder.settings import EmbedderSettings

_MORE = "Add documents, or name a BEIR folder in benchmark.source."
_FEWEST_TEXTS_OF_A_LANGUAGE = 5  # a language with fewer is held only to min_worst_cosine
_FAULTS_NAMED = 3


@gate()
def is_well_formed(metrics: Metrics, limits: EmbedderSettings) -> Finding:
    """The packed tensors, their scales and names, and the config are what vLLM's loader requires."""
    faults = metrics["faults"]
    if not faults:
        return Finding(status="passed", text=f"{metrics['packed_layers']} layers hold NVFP4 weights and their scales")
    more = f"; and {len(faults) - _FAULTS_NAMED} more" if len(faults) > _FAULTS_NAMED else ""
    return Finding(status="failed", text="; ".join(faults[:_FAULTS_NAMED]) + more, figure=len(faults), threshold=0)


@gate()
def is_smaller(metrics: Metrics, limits: EmbedderSettings) -> Finding:
    """The weights take less room than the original's would in 16 bits."""
    return at_most("size over the 16-bit original", metrics["size_ratio"], limits.max_size_ratio)


@gate()
def keeps_embeddings(metrics: Metrics, limits: EmbedderSettings) -> Finding:
    """Embeddings point where the original's do: on average, in each language, and for the worst text."""
    if too_few := _too_few_passages(metrics, limits):
        return too_few
    languages = {name: each for name, each in metrics["cosine"].items() if each["texts"] >= _FEWEST_TEXTS_OF_A_LANGUAGE}
    findings = [at_least("mean cosine", metrics["mean_cosine"], limits.min_mean_cosine)]
    if len(metrics["cosine"]) > 1 and languages:
        name = min(languages, key=lambda name: languages[name]["mean"] or 0)
        findings.append(at_least(f"the lowest language's ({name})", languages[name]["mean"], limits.min_mean_cosine))
    worst_text = f"worst cosine ({metrics['worst_language']})"
    return worst(*findings, at_least(worst_text, metrics["worst_cosine"], limits.min_worst_cosine))


@gate()
def keeps_neighbours(metrics: Metrics, limits: EmbedderSettings) -> Finding:
    """A query finds most of the ten passages that it finds with the original."""
    finding = at_least(f"top-{metrics['overlap_depth']} overlap", metrics["overlap"], limits.min_overlap)
    return _too_few_passages(metrics, limits) or too_few_queries(metrics, limits) or finding


@gate()
def other_formats_match(metrics: Metrics, limits: EmbedderSettings) -> Finding:
    """The 16-bit model and the INT8 ONNX, if they are released beside it, embed and rank as the original does."""
    findings = []
    for name, each in metrics["outputs"].items():
        findings.append(at_least(f"mean cosine of {name}", each["mean_cosine"], limits.min_mean_cosine))
        fall = None if each["ndcg"] is None else metrics["original_ndcg"] - each["ndcg"]
        findings.append(at_most("its fall in nDCG@10", fall, limits.max_ndcg_drop))
    return worst(*findings) if findings else not_applicable(f"{NOT_ASKED_FOR}embedder.outputs is empty")


def _too_few_passages(metrics: Metrics, limits: EmbedderSettings) -> Finding | None:
    have, need = metrics["passages"], limits.min_passages
    return too_little("passages", have, need, _MORE) if have < need else None
