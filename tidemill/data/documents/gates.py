"""The check on the corpus."""

from tidemill.core.gates import Finding, Metrics, at_most, gate, with_remedy, worst
from tidemill.data.documents.settings import DocumentSettings

_NO_DOCUMENT = ("picture", "own_output")  # nothing is lost with such a file


@gate()
def little_is_lost(metrics: Metrics, limits: DocumentSettings) -> Finding:
    """Few of the files were rejected, and few pages of the others were left out."""
    no_documents = sum(metrics.get("rejected_as", {}).get(reason, 0) for reason in _NO_DOCUMENT)
    rejected = (metrics["rejected"] - no_documents) / (metrics["pdfs"] - no_documents)
    left_out = metrics.get("pages_read_as", {}).get("left_out", 0) / metrics["pages"]
    finding = worst(
        at_most("the share of files rejected", rejected, limits.max_lost_share),
        at_most("the share of pages left out", left_out, limits.max_lost_share),
    )
    return with_remedy(
        finding, "Mend or exclude the files that `tidemill report` lists, or raise documents.max_lost_share."
    )
