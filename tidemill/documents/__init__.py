"""PDFs to a corpus."""

from tidemill.build import Build
from tidemill.documents.listing import resolve
from tidemill.documents.settings import ReadingSettings

CORPUS = Build(
    key="pdf_corpus",
    version=1,
    description="The text of every readable PDF in the source, and the reason for each file that is not.",
    function="tidemill.documents.build:build_corpus",
    settings=ReadingSettings,
    sections=("documents",),
    kinds=("pdf", "parquet"),
    resolve=resolve,
)
