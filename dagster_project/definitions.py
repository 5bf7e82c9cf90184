"""Assembles the assets, jobs and resources that the settings call for."""

from functools import partial

import dagster as dg

from assets import assets_of
from dagster_project.automation import automation_of
from dagster_project.upkeep import upkeep_of
from resources.executor import WorkerExecutor
from resources.mlflow import mlflow_resource
from resources.project import project_resource
from resources.services import destinations_resource, s3_resource
from tidemill.engine.graph import Graph, require_same_shape
from tidemill.engine.project import Project


def definitions_of(project: Project) -> dg.Definitions:
    """Return all of a project's Dagster definitions: assets, checks, resources, jobs, schedules and sensors."""
    graph = Graph.of(project.settings)
    builds = dg.Definitions(
        assets=assets_of(graph),
        resources={
            "settings": project_resource(project.file, check=partial(require_same_shape, graph)),
            "executor": WorkerExecutor(),
            "s3": s3_resource,
            "destinations": destinations_resource,
            "mlflow": mlflow_resource,
        },
        # Builds are isolated in workers, so a process for each step would only add seconds.
        executor=dg.in_process_executor,
    )
    return dg.Definitions.merge(builds, automation_of(project, graph), upkeep_of(project))
