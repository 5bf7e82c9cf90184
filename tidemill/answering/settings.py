"""The `[answering]` table."""

from tidemill.settings import Section


class AnsweringSettings(Section):
    pass
