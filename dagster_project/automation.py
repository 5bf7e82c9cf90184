"""Jobs for each product and for everything, the schedule, and the sensors."""

import dagster as dg

from sensors.alerts import alert_sensor
from sensors.arrivals import arrival_sensor
from sensors.pacing import Target
from sensors.runs import launch_tag, runs_in_flight
from tidemill.answering import INDEX, MEASURE
from tidemill.documents import CORPUS
from tidemill.errors import UsageError
from tidemill.project.loading import Project
from tidemill.project.products import RELEASED, Product
from tidemill.project.step import Step, with_upstream


def automation_of(project: Project, graph: dict[str, Step]) -> dg.Definitions:
    assets = {product: assets_for(product, graph) for product in project.settings.products}
    jobs = [
        dg.define_asset_job(product, keys, description=f"Builds, judges and releases the {product}.")
        for product, keys in assets.items()
    ]
    everything = dg.define_asset_job("everything", description="Builds, judges and releases every product.")
    on_corpus: dict[Target, list[str]] = {product: keys for product, keys in assets.items() if CORPUS.key in keys}
    last = []
    if INDEX.key in graph:
        on_corpus["index"], last = [*with_upstream([graph[INDEX.key]])], [MEASURE.key]
        about = "Refreshes the index of `tidemill ask`, and measures the current releases as one stack."
        jobs.append(dg.define_asset_job("answering", [*with_upstream([graph[MEASURE.key]])], description=about))
    return dg.Definitions(
        jobs=[everything, *jobs],
        schedules=[_schedule(project)] if project.settings.automation.schedule else [],
        sensors=[alert_sensor(project), *([arrival_sensor(project, on_corpus, last)] if on_corpus else [])],
    )


def assets_for(product: Product, graph: dict[str, Step]) -> list[str]:
    """Its release and all before it. Whatever reads the source anew refreshes the index too."""
    keys = [*with_upstream([graph[RELEASED[product]]]), f"{RELEASED[product]}_release"]
    return [*keys, INDEX.key] if CORPUS.key in keys and INDEX.key in graph else keys


def _schedule(project: Project) -> dg.ScheduleDefinition:
    settings = project.settings.automation

    def rebuild(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        in_flight = runs_in_flight(context.instance, project.store)
        if any(run.tags.get("dagster/schedule_name") == "rebuild" for run in in_flight):
            return dg.SkipReason("The last scheduled run is still in flight.")
        return dg.RunRequest(tags=launch_tag(project.store))

    try:
        return dg.schedule(
            settings.schedule,
            job_name="everything",
            execution_timezone=settings.timezone,
            default_status=dg.DefaultScheduleStatus.RUNNING,
            description="Rebuilds whatever has changed, a moved model or text source included.",
        )(rebuild)
    except dg.DagsterInvalidDefinitionError:
        raise UsageError(f'automation.schedule: {settings.schedule!r} is no cron line, such as "0 3 * * 0".') from None
