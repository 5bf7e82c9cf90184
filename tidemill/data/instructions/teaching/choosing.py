"""Setting up the teacher that the settings name, and reporting what it has cost."""

import logging
from collections import Counter

from tidemill.core.build import Work
from tidemill.core.errors import TidemillError
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.views import counted
from tidemill.data.instructions.settings import TeachingSettings
from tidemill.data.instructions.teaching.caching import CachingTeacher
from tidemill.data.instructions.teaching.teacher import Teacher

log = logging.getLogger(__name__)


def teacher_for(settings: TeachingSettings, work: Work) -> CachingTeacher | None:
    """Return the configured teacher behind a cache of its replies, or None if rules alone make the samples."""
    name = work.resolved["teacher"]
    if not name:
        return None
    backend: Teacher
    if settings.teacher_is_server:
        from tidemill.data.instructions.teaching.server import ServerTeacher

        backend = ServerTeacher(settings, name)
    else:
        from tidemill.data.instructions.teaching.local import LocalTeacher

        backend, name = LocalTeacher(settings, PinnedModel(**name)), name["revision"]
    # Study material and the question set are builds of their own, and must keep within one budget together.
    budget = -(
        -settings.teacher_token_budget // (2 if settings.is_closed_book and "grounded" in settings.shares else 1)
    )
    return CachingTeacher(backend, [name, settings.teacher_temperature], work.cache("teacher"), budget, work.progress)


def require_taught(kept: int, dropped: Counter[str]) -> None:
    """Raise if nothing that the teacher wrote was kept, or rules would write everything in its name."""
    if not kept:
        reasons = ", ".join(f"{count:,} {why.replace('_', ' ')}" for why, count in dropped.most_common(3))
        raise TidemillError(
            f"instructions.teacher: nothing that it wrote could be used (dropped: {reasons or 'nothing'}). "
            'Use another model, or set it to "" for rules alone.'
        )


def usage_of(teacher: CachingTeacher) -> dict[str, int]:
    """Return this build's counts of the teacher's requests and tokens, and warn of any that went wrong."""
    counts, again = teacher.counts, "Rules stand in for them, and the next build asks again."
    if counts["failed"]:
        log.warning(
            "The teacher failed on %s (%s). %s", counted(counts["failed"], "request"), teacher.last_failure, again
        )
    if counts["over_budget"]:
        log.warning(
            "instructions.teacher_token_budget left %s unsent. %s", counted(counts["over_budget"], "request"), again
        )
    if counts["cut_off"] > 0.9 * counts["answered"] > 0:
        log.warning("The teacher's replies are cut off. If it reasons first, set instructions.teacher_thinking_tokens.")
    return {name: counts[name] for name in ("answered", "cached", "tokens", "cut_off", "failed", "over_budget")}
