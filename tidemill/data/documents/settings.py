"""The `[documents]` table."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, field_validator

from tidemill.core.settings import Location, Section, setting
from tidemill.data.documents.readers import FormatName


def _folder_or_s3(source: str) -> str:
    if not source.startswith(("/", "s3://")):
        raise ValueError("must be a folder or s3://bucket/prefix.")
    return source


SourceLocation = Annotated[Location, AfterValidator(_folder_or_s3)]


class MaskSettings(Section):
    """What is masked, for every build that handles the documents' text."""

    mask: list[Literal["auto", "emails", "phones", "credentials"]] = setting(
        ["auto"],
        'What to mask everywhere: "emails", "phones", "credentials" (with card numbers); true for all, false for none. '
        '"auto" masks credentials everywhere, and the other two in all but the corpus and its index.',
    )

    @field_validator("mask", mode="before")
    @classmethod
    def _all_or_nothing(cls, kinds: Any) -> Any:
        return ["emails", "phones", "credentials"] if kinds == [True] else [] if kinds == [False] else kinds


class ReadingSettings(MaskSettings):
    """Which files the corpus is built from, and the limits on reading each."""

    source: SourceLocation = setting("pdfs", "A folder, or s3://bucket/prefix.", incidental=True)
    formats: list[FormatName] = setting(
        ["pdf"], "The types of file to read. `tidemill init` writes them all.", incidental=True, min_length=1
    )
    include: list[str] = setting([], "Globs of the files to read; all of them when empty.", incidental=True)
    exclude: list[str] = setting([], "Globs of files to leave alone.", incidental=True)
    ocr_languages: list[str] = setting(
        ["eng", "hin"], "Tesseract's languages, among which each page's script chooses; [] turns OCR off."
    )
    titles: dict[str, str] = setting({}, "Titles to use instead of those found, by the file's path below the source.")
    max_megabytes: float = setting(
        500, "A file that is larger, or that unpacks to more, is rejected unread.", ge=0.001, le=100_000
    )
    max_pages: int = setting(10_000, "A file with more pages is rejected.", ge=1, le=1_000_000)
    timeout_seconds: float = setting(
        300, "A file that takes longer is rejected, and tried again next time.", ge=0.1, incidental=True
    )
    max_memory_mb: int = setting(
        2048, "Likewise for a file that needs more memory to read (on Linux).", ge=256, incidental=True
    )
    processes: int = setting(
        0,
        "Files read at once; 0 for one on each core, or two from S3, to hide the wait.",
        ge=0,
        le=1024,
        incidental=True,
    )

    @field_validator("include", "exclude")
    @classmethod
    def _without_blanks(cls, globs: list[str]) -> list[str]:
        return [glob for glob in globs if glob.strip()]

    @field_validator("ocr_languages")
    @classmethod
    def _codes(cls, languages: list[str]) -> list[str]:
        codes = re.findall(r"[^\s,+]+", " ".join(languages).lower())
        for code in codes:
            if not re.fullmatch(r"[a-z]{3}(_\w+)?", code):
                raise ValueError(f'"{code[:40]}" is no Tesseract language. Its codes are like "eng", "hin", "chi_sim".')
        return list(dict.fromkeys(codes))


class DocumentSettings(ReadingSettings):
    """The whole table: the reading, and how much of the corpus may be lost before builds stop."""

    max_lost_share: float = setting(
        0.2,
        "Nothing is built on a corpus when a larger share of its files is rejected, or of its pages left out.",
        ge=0,
        le=1,
    )
    confirm_loss_above: float = setting(
        0.5,
        "When this share of the documents or of the text behind a release is gone, builds wait for `tidemill confirm`.",
        ge=0,
        le=1,
    )
