"""The corpus, which every product may draw on."""

from tidemill import documents
from tidemill.documents import gates
from tidemill.project.step import Step

pdf_corpus = Step(documents.CORPUS, gates=[gates.little_is_lost], group="documents")
