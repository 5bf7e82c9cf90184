"""Documents of any format to a corpus of Markdown."""

from tidemill.core.build import Build
from tidemill.data.documents.listing import resolve
from tidemill.data.documents.settings import ReadingSettings

CORPUS = Build(
    key="pdf_corpus",
    version=6,
    description="Every readable document as Markdown in reading order, and the reason for each file that is not.",
    function="tidemill.data.documents.build:build_corpus",
    settings=ReadingSettings,
    sections=("documents",),
    resolve=resolve,
)
