"""The `[gc]` table."""

from tidemill.core.settings import Section, setting


class GcSettings(Section):
    """What `tidemill gc` keeps, and when it runs by itself."""

    keep_days: float = setting(
        7, "What a run used stays this long after it, as do its logs and checkpoints.", ge=0, le=36_500
    )
    keep_releases: int | None = setting(
        None,
        "Releases of each product to keep at home, beside the current and the best; by default, all. "
        "A destination has its own `keep`.",
        ge=1,
    )
    schedule: str = setting("", 'A cron line for the job `gc`, in `automation.timezone`; "" for none.')
