"""Text sources: the corpus, local files, S3 and Hub data sets, pinned and streamed in one way."""

from tidemill.data.sources.pinning import PinnedSource, pin_source
from tidemill.data.sources.reading import read_records, read_texts
from tidemill.data.sources.sampling import Sample, sample_texts
from tidemill.data.sources.settings import TextSource

__all__ = ["PinnedSource", "Sample", "TextSource", "pin_source", "read_records", "read_texts", "sample_texts"]
