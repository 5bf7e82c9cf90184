"""The corpus as a step of the graph, which every product may draw on."""

from tidemill.documents import CORPUS
from tidemill.documents.gates import little_is_lost
from tidemill.step import Step

PDF_CORPUS = Step(CORPUS, gates=[little_is_lost], group="documents")
