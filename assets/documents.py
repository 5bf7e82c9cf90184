"""The corpus, which every product may draw on."""

from tidemill import documents
from tidemill.project.step import Step

pdf_corpus = Step(documents.CORPUS, group="documents")
