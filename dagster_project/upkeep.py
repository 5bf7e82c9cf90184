"""The job `gc` and its schedule, when `gc.schedule` asks for them."""

from collections import Counter

import dagster as dg

from resources.project import failing_plainly
from sensors.runs import launch_tag
from tidemill.core.errors import UsageError
from tidemill.core.redaction import redact
from tidemill.engine.project import Project
from tidemill.engine.sources.deletions import Source
from tidemill.engine.upkeep.collector import Collector
from tidemill.engine.upkeep.garbage import format_bytes


@dg.op(required_resource_keys={"settings", "s3"}, out=dg.Out(dg.Nothing))
def collect(context: dg.OpExecutionContext) -> None:
    """Frees what no kept release or recent run needs."""
    source = Source(context.resources.settings, context.resources.s3)
    collector = Collector(source, lambda text: context.log.warning(redact(text)))
    removed, freed = Counter[str](), 0
    with failing_plainly("gc"):
        for each in collector.collect():
            context.log.info(f"Removed the {each.kind} {each.name} ({format_bytes(each.bytes)}).")
            removed[each.kind] += 1
            freed += each.bytes
        if collector.failures:
            raise collector.failures[0]
    context.add_output_metadata({"freed": format_bytes(freed), "freed_bytes": freed, **removed})


@dg.job(name="gc", description="Does what `tidemill gc` does.")
def gc_job() -> None:
    collect()


def upkeep_of(project: Project) -> dg.Definitions:
    """Return the `gc` job and its schedule, or no definitions if `gc.schedule` is not set."""
    cron = project.settings.gc.schedule
    if not cron:
        return dg.Definitions()
    try:
        schedule = dg.ScheduleDefinition(
            name="gc_schedule",
            cron_schedule=cron,
            job=gc_job,
            tags=launch_tag(project.store),
            execution_timezone=project.settings.automation.timezone,
            default_status=dg.DefaultScheduleStatus.RUNNING,
            description="Frees what no kept release or recent run needs.",
        )
    except dg.DagsterInvalidDefinitionError:
        raise UsageError(f'gc.schedule: {cron!r} is no cron line, such as "0 5 * * 0".') from None
    return dg.Definitions(jobs=[gc_job], schedules=[schedule])
