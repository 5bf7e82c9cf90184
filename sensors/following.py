"""The sensor that rebuilds the index when a release that it reads changes outside its run, as by a rollback."""

import dagster as dg

from sensors.runs import launch_tag
from tidemill.core.step import Step
from tidemill.engine.project import Project
from tidemill.engine.running.requests import released_inputs


def following_sensor(project: Project, step: Step, release: str) -> dg.SensorDefinition:
    """Return a sensor that rebuilds the step whenever another version of this release asset becomes current."""

    @dg.asset_sensor(
        name=f"{step.key}_follows_{release}",
        description=f"Builds `{step.key}` again when another version of `{release}` becomes current.",
        asset_key=dg.AssetKey(release),
        job_name="everything",
        minimum_interval_seconds=project.settings.automation.poll_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def follow(context: dg.SensorEvaluationContext, event: dg.EventLogEntry) -> dg.RunRequest | dg.SkipReason:
        run, key = context.instance.get_run_by_id(event.run_id), dg.AssetKey(step.key)
        # A run without a selection builds every asset.
        if run and not run.is_finished and key in (run.asset_selection or [key]):
            return dg.SkipReason("The run that released it builds this next.")
        last = project.store.latest_manifest(step.key)
        current = released_inputs(project, step)
        if not last or all(last.inputs.get(name) == each.as_input() for name, each in current.items()):
            return dg.SkipReason("It has never been built, or has the current release already.")
        return dg.RunRequest(asset_selection=[key], tags=launch_tag(project.store))

    return follow
