"""The `[documents]` table."""

from typing import Annotated

from pydantic import AfterValidator

from tidemill.settings import Location, Section, setting


def _folder_or_s3(source: str) -> str:
    if not source.startswith(("/", "s3://")):
        raise ValueError("must be a folder or s3://bucket/prefix.")
    return source


SourceLocation = Annotated[Location, AfterValidator(_folder_or_s3)]


class ReadingSettings(Section):
    source: SourceLocation = setting("pdfs", "A folder, or s3://bucket/prefix.", incidental=True)
    max_megabytes: float = setting(500, "A larger file is rejected unread.", ge=0.001, le=100_000)
    max_pages: int = setting(10_000, "A file with more pages is rejected.", ge=1, le=1_000_000)
    timeout_seconds: float = setting(
        300, "A file that takes longer is rejected, and tried again next time.", ge=0.1, incidental=True
    )
    max_memory_mb: int = setting(
        2048, "Likewise for a file that needs more memory to read (on Linux).", ge=256, incidental=True
    )
    processes: int = setting(0, "Files read at once; 0 for one on each core.", ge=0, le=1024, incidental=True)


class DocumentSettings(ReadingSettings):
    confirm_loss_above: float = setting(
        0.5,
        "When more than this share of a release's documents is gone, builds wait for `tidemill confirm`.",
        ge=0,
        le=1,
    )
