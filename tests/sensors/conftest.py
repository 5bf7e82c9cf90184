import dagster as dg
import pytest


@pytest.fixture
def instance():
    with dg.instance_for_test() as instance:
        yield instance


@pytest.fixture
def ticker(project, instance):
    """Evaluates a sensor as the daemon does: afresh each time, with nothing kept but its cursor."""
    cursors = {}

    def tick(name):
        definitions = project.definitions()
        context = dg.build_sensor_context(instance, cursors.get(name), definitions=definitions)
        result = definitions.resolve_sensor_def(name).evaluate_tick(context)
        cursors[name] = result.cursor
        return result.run_requests[0] if result.run_requests else result.skip_message

    return tick
