"""Jobs for each product and for everything, the schedule, and the sensors."""

import dagster as dg

from sensors.alerts import alert_sensor
from sensors.arrivals import arrival_sensor
from sensors.following import following_sensor
from sensors.runs import launch_tag, runs_in_flight
from tidemill.answering import INDEX, MEASURE
from tidemill.core.errors import UsageError
from tidemill.data.documents import CORPUS
from tidemill.engine.graph import Graph
from tidemill.engine.project import Project


def automation_of(project: Project, graph: Graph) -> dg.Definitions:
    """Return the project's jobs, its schedule and its sensors."""
    selections = {product: graph.select([product]) for product in graph.products}
    jobs = [
        dg.define_asset_job("everything", description="Builds, judges and releases every product."),
        *(
            dg.define_asset_job(product, keys, description=f"Builds, judges and releases the {product}.")
            for product, keys in selections.items()
        ),
    ]
    corpus_targets = {product: keys for product, keys in selections.items() if CORPUS.key in keys}
    sensors, final_assets = [alert_sensor(project)], []
    if INDEX.key in graph.steps:
        corpus_targets["index"] = graph.select([INDEX.key])
        final_assets = [MEASURE.key]
        about = "Refreshes the index of `tidemill ask`, and measures the current releases as one stack."
        jobs.append(dg.define_asset_job("answering", [*corpus_targets["index"], *final_assets], description=about))
    for follower, releases in graph.followers.items():
        sensors += (following_sensor(project, graph.steps[follower], release) for release in releases)
    if corpus_targets:
        sensors.append(arrival_sensor(project, corpus_targets, final_assets))
    schedules = [_schedule(project)] if project.settings.automation.schedule else []
    return dg.Definitions(jobs=jobs, schedules=schedules, sensors=sensors)


def _schedule(project: Project) -> dg.ScheduleDefinition:
    settings = project.settings.automation

    def rebuild(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        in_flight = runs_in_flight(context.instance, project.store)
        if any(run.tags.get("dagster/schedule_name") == "rebuild" for run in in_flight):
            return dg.SkipReason("The last scheduled run is still in flight.")
        retune = {"resources": {"settings": {"config": {"tuning": {"retune": True}}}}}
        return dg.RunRequest(tags=launch_tag(project.store), run_config=retune)

    try:
        return dg.schedule(
            settings.schedule,
            job_name="everything",
            execution_timezone=settings.timezone,
            default_status=dg.DefaultScheduleStatus.RUNNING,
            description="Rebuilds whatever has changed, a moved model or text source included, and tunes again.",
        )(rebuild)
    except dg.DagsterInvalidDefinitionError:
        raise UsageError(f'automation.schedule: {settings.schedule!r} is no cron line, such as "0 3 * * 0".') from None
