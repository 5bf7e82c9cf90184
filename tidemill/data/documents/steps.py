"""The corpus as a step of the graph, which every product may draw on."""

from tidemill.core.step import Step
from tidemill.data.documents import CORPUS
from tidemill.data.documents.gates import little_is_lost

PDF_CORPUS = Step(CORPUS, gates=[little_is_lost], group="documents")
