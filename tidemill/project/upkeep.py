"""The `[gc]` table."""

from tidemill.settings import Section


class GcSettings(Section):
    pass
