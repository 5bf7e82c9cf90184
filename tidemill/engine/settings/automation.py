"""The `[automation]` and `[mlflow]` tables."""

from zoneinfo import ZoneInfo

from pydantic import NonNegativeFloat, field_validator

from tidemill.core.settings import Section, ServerUrl, setting
from tidemill.engine.registry import ProductName


class AutomationSettings(Section):
    """When the sensors and the schedule start runs, and which releases wait for approval."""

    poll_seconds: int = setting(15, "How often the sensors look.", ge=1, le=86_400)
    settle_seconds: float = setting(60, "A run starts once the source has been still for this long.", ge=0)
    max_wait_seconds: float = setting(900, "Or this long after the first change, if it never is.", ge=0)
    min_interval_hours: dict[ProductName, NonNegativeFloat] = setting(
        {}, "By product, the least time between builds that arrivals start, as in {adapter = 24}."
    )
    schedule_only: list[ProductName] = setting([], "Products that arrivals do not rebuild.")
    schedule: str = setting("0 3 * * 0", 'A cron line for rebuilding everything; "" for none.')
    timezone: str = setting("UTC", "The schedule's time zone, such as Asia/Kolkata.")
    retry_seconds: float = setting(60, "The wait after an outage. It doubles with each one in a row.", ge=0)
    max_retry_seconds: float = setting(3600, "The longest that wait gets.", ge=0)
    approval: list[ProductName] = setting([], "Products whose every release waits for `tidemill approve`.")
    overdue_hours: float = setting(
        192, "Changes unreleased for longer are posted to $TIDEMILL_WEBHOOK_URL, and `tidemill status` exits 1.", ge=0
    )
    repeat_hours: float = setting(24, "How often that reminder repeats.", ge=0)

    @field_validator("timezone")
    @classmethod
    def _known_zone(cls, name: str) -> str:
        try:
            ZoneInfo(name)
        except (KeyError, ValueError, OSError):
            raise ValueError(f"{name!r} is no time zone. Use an IANA name such as Europe/Berlin.") from None
        return name


class MlflowSettings(Section):
    """Whether builds are logged to MLflow, and where."""

    enabled: bool = setting(True, "Log every build to MLflow when a run ends.")
    tracking_uri: ServerUrl = setting(
        "", "A server; else $MLFLOW_TRACKING_URI; else the SQLite file mlflow.db under TIDEMILL_HOME."
    )
    ui_url: ServerUrl = setting("", "Where people open MLflow, if not at that address.")
    experiment: str = setting("tidemill", "The experiment's name.", production="qlora-pdf-training", min_length=1)
