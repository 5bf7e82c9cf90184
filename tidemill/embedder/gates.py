"""What a checkpoint must show to be released."""

from tidemill.embedder.settings import EmbedderSettings
from tidemill.gates import Finding, Metrics, at_least, at_most, gate, too_little, worst

_MORE = "Add documents, or name a BEIR folder in benchmark.source."
_FEWEST_TEXTS_OF_A_LANGUAGE = 5  # the mean of fewer is judged as single texts are
_QUERIES_FOR_A_SOUND_INTERVAL = 50  # a bootstrap over fewer is too narrow
_FAULTS_NAMED = 3


@gate()
def is_well_formed(metrics: Metrics, limits: EmbedderSettings) -> Finding:
    """The packed tensors, their scales and names, and the config are what vLLM's loader requires."""
    if not (faults := metrics["faults"]):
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
    if metrics["passages"] < limits.min_passages:
        return too_little("passages", metrics["passages"], limits.min_passages, _MORE)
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
    what = f"top-{metrics['overlap_depth']} overlap"
    return _too_small(metrics, limits) or at_least(what, metrics["overlap"], limits.min_overlap)


@gate()
def keeps_ranking_quality(metrics: Metrics, limits: EmbedderSettings) -> Finding:
    """nDCG@10 is within the tolerance of the original's. A larger loss that may be chance only warns."""
    if too_small := _too_small(metrics, limits):
        return too_small
    finding = at_least("change in nDCG@10", metrics["ndcg_change"], -limits.max_ndcg_loss)
    if metrics["ndcg_change"] is None:
        return finding
    low, high = metrics["ndcg_change_low"], metrics["ndcg_change_high"]
    text = f"{finding.text}, 95% interval {low:+.4f} to {high:+.4f} over {metrics['queries']:,} queries"
    beyond_chance = 0 if metrics["queries"] >= _QUERIES_FOR_A_SOUND_INTERVAL else -limits.max_ndcg_loss
    if finding.status == "failed" and high >= beyond_chance:
        return finding.model_copy(update={"status": "warned", "text": f"{text}: too few to tell it from chance"})
    return finding.model_copy(update={"text": text})


def _too_small(metrics: Metrics, limits: EmbedderSettings) -> Finding | None:
    needs = {"queries": limits.min_queries, "passages": limits.min_passages}
    return next((too_little(what, metrics[what], n, _MORE) for what, n in needs.items() if metrics[what] < n), None)
