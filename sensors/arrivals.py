"""The sensor that rebuilds what depends on the corpus when documents come, change or go."""

import time
from collections.abc import Mapping, Sequence
from functools import partial

import dagster as dg

from resources.services import s3_client
from sensors.pacing import Pacing, RequestedRun, Target
from sensors.runs import failures_of, launch_tag, runs_in_flight
from tidemill.answering import INDEX, MEASURE
from tidemill.core.errors import TidemillError
from tidemill.core.redaction import redact
from tidemill.data.documents import CORPUS
from tidemill.engine.project import Project, load_project
from tidemill.engine.registry import PRODUCTS
from tidemill.engine.running.history import last_attempt
from tidemill.engine.sources.deletions import Source
from tidemill.engine.sources.freshness import corpus_listing_digest, is_built_from, listing_digest
from tidemill.engine.sources.losses import last_confirmation

_RUN_KEY_TAG = "tidemill/arrival"


def arrival_sensor(
    loaded: Project, assets: Mapping[Target, Sequence[str]], last: Sequence[str] = ()
) -> dg.SensorDefinition:
    """Return the sensor that launches a run once the source's changes have settled.

    `assets` has the keys of each product that draws on the corpus. `last` joins the runs that build them all.
    """

    @dg.sensor(
        name="pdf_arrivals",
        description="Rebuilds what depends on the corpus once additions, overwrites or deletions have settled.",
        job_name="everything",
        minimum_interval_seconds=loaded.settings.automation.poll_seconds,
        default_status=dg.DefaultSensorStatus.RUNNING,
    )
    def pdf_arrivals(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        pacing = Pacing.model_validate_json(context.cursor or "{}")
        try:
            project = load_project(file=loaded.file)
            products = [each for each in assets if each not in project.settings.automation.schedule_only]
            decision = _decide(context.instance, project, products, pacing)
        except TidemillError as error:
            return dg.SkipReason(redact(f"Not launching: {error}"))
        context.update_cursor(pacing.model_dump_json())
        if isinstance(decision, dg.SkipReason):
            return decision
        context.log.info(f"Launching {', '.join(decision.products)}: the source has changes that are not built yet.")
        keys = {key for product in decision.products for key in assets.get(product, ())}
        if {*decision.products, *decision.built} == set(assets):
            keys.update(last)
        return dg.RunRequest(
            run_key=decision.run_key,
            asset_selection=[dg.AssetKey(key) for key in sorted(keys)] or None,
            tags={_RUN_KEY_TAG: decision.run_key, "tidemill/products": "-".join(decision.products)}
            | launch_tag(project.store),
        )

    return pdf_arrivals


def _decide(
    instance: dg.DagsterInstance, project: Project, products: list[Target], pacing: Pacing
) -> RequestedRun | dg.SkipReason:
    """Return the run to launch now, or the reason for launching none."""
    settings, now = project.settings.automation, time.time()
    # The run is looked at first: if it has ended, the listing below is then later than the one it read.
    busy = runs_in_flight(instance, project.store)
    runs = (
        instance.get_runs(dg.RunsFilter(tags={_RUN_KEY_TAG: pacing.flight.run_key}), limit=1) if pacing.flight else []
    )
    files = Source(project, partial(s3_client, project.settings.s3)).listing
    listing = listing_digest(files)
    if not files.documents and not pacing.number:
        return dg.SkipReason("The source holds no document yet.")
    pacing.observe(f"{listing}-{last_confirmation(project)}", products, now)
    if pacing.flight and not runs:
        return pacing.flight  # the daemon stopped before it made the run; the run key keeps this from making two
    if runs and runs[0].is_finished:
        failures = failures_of(instance, runs[0]) if runs[0].status == dg.DagsterRunStatus.FAILURE else []
        read = project.store.refs.pinned(runs[0].run_id, CORPUS.key)
        corpus = project.store.find(CORPUS.key, read.fingerprint) if read else None
        outage = any(failure.kind == "outage" for failure in failures)
        pacing.finish_run(
            settings, now, outage=outage, stale=corpus is not None and corpus_listing_digest(corpus) != listing
        )
        if failures and not pacing.pending:
            return dg.SkipReason(
                f"Run {runs[0].run_id[:8]} was refused or failed in a way that trying again would not mend."
            )
    if pacing.flight or busy:
        waiting = " What has changed since follows it." if pacing.pending else ""
        return dg.SkipReason(f"Run {(busy or runs)[0].run_id[:8]} is in flight.{waiting}")
    if not products:
        return dg.SkipReason("Every product is built on the schedule only.")
    # Building it again would replace a release that somebody has just made with settings of their own.
    built = [each for each in products if pacing.pending and _is_built(project, each, listing)]
    pacing.skip(built)
    if reason := pacing.reason_to_wait(settings, now):
        return dg.SkipReason(reason)
    requested = pacing.request_run(settings, now)
    requested.built = built
    return requested


def _is_built(project: Project, target: Target, listing: str) -> bool:
    """Whether a run has already built the product, or the index, from the listing with this digest."""
    if target != "index":
        return is_built_from(project, PRODUCTS[target].key, listing)
    measuring = last_attempt(project.store, MEASURE.key)
    index = project.store.latest_manifest(INDEX.key)
    if not index or index.version != INDEX.version:  # an earlier tidemill's cannot be searched
        return False
    return is_built_from(project, INDEX.key, listing) and not (measuring and measuring.state == "failed")
