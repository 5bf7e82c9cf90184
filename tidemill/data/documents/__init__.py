"""PDFs to a corpus."""

from tidemill.core.build import Build
from tidemill.data.documents.listing import resolve
from tidemill.data.documents.settings import ReadingSettings

CORPUS = Build(
    key="pdf_corpus",
    version=4,
    description="Every readable PDF as Markdown in reading order, and the reason for each file that is not.",
    function="tidemill.data.documents.build:build_corpus",
    settings=ReadingSettings,
    sections=("documents",),
    resolve=resolve,
)
