"""`tidemill plan`: showing what a build would do."""

import json
import sys
from collections import Counter
from collections.abc import Iterator

from tidemill.core.redaction import redact
from tidemill.core.terminal import console, plain, print_rows
from tidemill.engine.planning.plan import PlanEntry, plan_of
from tidemill.engine.project import load_project

_TOTALS = {
    "build": "to build",
    "maybe": "if their inputs change",
    "reuse": "to reuse",
    "release": "to release",
    "wait": "to wait for approval",
    "refuse": "refused",
    "blocked": "blocked",
}


def plan(keys: list[str], as_json: bool) -> int:
    """Print what building these assets or products would do. Return 1 if anything would be refused."""
    planned = plan_of(load_project(), keys)
    if as_json:
        builds = {each.key: each.model_dump(mode="json", exclude={"key"}) for each in planned.builds}
        print(json.dumps({"builds": builds, "warnings": planned.warnings}, indent=2))
    else:
        out, totals = console(), Counter[str](each.action for each in planned.builds)
        width = max((len(each.place.text) + 2 for each in planned.builds if each.place), default=0)
        print_rows(out, (row for each in planned.builds for row in _rows(each, width)))
        counts = [f"{totals[action]} {words}" for action, words in _TOTALS.items() if totals[action]]
        out.print(f"\n{', '.join(counts)}.")
    refusals = dict.fromkeys(each.refusal for each in planned.builds if each.refusal)
    for text in (*planned.warnings, *refusals):
        print(plain(redact(text)), file=sys.stderr)
    return 1 if refusals else 0


def _rows(planned: PlanEntry, width: int) -> Iterator[tuple[str, str, str]]:
    first, *others = planned.reasons or [""]
    yield planned.action, planned.key, (planned.place.text if planned.place else "").ljust(width) + first
    for line in filter(None, (*others, planned.start, planned.estimate.text if planned.estimate else "")):
        yield "", "", " " * width + line
