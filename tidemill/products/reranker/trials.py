"""Measuring candidates against fp32 on the tuning queries, and choosing one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from statistics import fmean

from tidemill.core.build import Work
from tidemill.core.views import Chart, Table, counted, table
from tidemill.products.reranker import graphs
from tidemill.products.reranker.graphs import Array
from tidemill.products.reranker.prepare import QuantizationSite
from tidemill.products.reranker.ranking import Shortlists, spearman, top1_agreement
from tidemill.products.reranker.runtime import Batch, PairTokenizer, Session, speedup
from tidemill.products.reranker.settings import QuantizationSettings

_ROUNDS = 2


@dataclass(frozen=True)
class Trial:
    """One candidate model, with its size, its speed and its agreement with fp32 on the tuning queries."""

    method: str
    """The calibration method, "dynamic" or "fp32"."""
    float_layers: list[str]
    path: Path
    bytes: int
    speedup: float
    spearman: float
    top1_agreement: float
    ndcg: float
    within_tolerance: bool

    @property
    def name(self) -> str:
        return _name(self.method, self.float_layers)


class TrialRunner:
    """Writes candidate models and measures each against the fp32 model on the tuning queries."""

    def __init__(
        self, fp32: Path, tokenizer: PairTokenizer, tuning: Shortlists, settings: QuantizationSettings, work: Work
    ) -> None:
        self._fp32, self._tokenizer, self._tuning, self._settings, self._work = fp32, tokenizer, tuning, settings, work
        self._timed = tokenizer.batches(tuning.sample(settings.batch_size), 2)
        self._speedups: dict[tuple[bool, tuple[QuantizationSite, ...]], float] = {}
        self._reference = self._scores("fp32", Session(fp32, settings.threads))
        self.baseline = self._trial("fp32", [], fp32, self._reference, 1.0)

    def probe(self) -> tuple[Batch, Array]:
        """Return a small padded batch and the fp32 model's scores for it."""
        pairs = self._tuning.pairs[:4]
        return self._tokenizer.batch(pairs, self._tokenizer.max_length), self._reference.ravel()[: len(pairs)]

    def measure(self, method: str, in_float: tuple[QuantizationSite, ...], write: Callable[[Path], None]) -> Trial:
        """Have `write` save a candidate, and return its size, speed and agreement with fp32."""
        settings, layers = self._settings, [name for site in in_float for name in site.nodes]
        path = self._work.scratch / f"{method}-{len(layers)}" / graphs.MODEL
        write(path)
        opened = partial(Session, path, as_with_vnni=settings.needs_vnni)
        scores = self._scores(_name(method, layers), opened(settings.threads))
        # Candidates that differ only in their ranges run the same kernels; timing each would let noise choose.
        kernels = method == "dynamic", in_float
        if kernels not in self._speedups:
            threads = settings.speed_threads
            self._speedups[kernels] = speedup(
                opened(threads), Session(self._fp32, threads), self._timed, threads, _ROUNDS
            )
        return self._trial(method, layers, path, scores, self._speedups[kernels])

    def _scores(self, name: str, session: Session) -> Array:
        progress = partial(self._work.progress, f"trying {name}")
        return self._tuning.score(session, self._tokenizer, self._settings.batch_size, progress)

    def _trial(self, method: str, float_layers: list[str], path: Path, scores: Array, speed: float) -> Trial:
        correlation = fmean(spearman(scores, self._reference))
        return Trial(
            method=method,
            float_layers=float_layers,
            path=path,
            bytes=graphs.size_of(path),
            speedup=speed,
            spearman=correlation,
            top1_agreement=top1_agreement(scores, self._reference),
            ndcg=fmean(self._tuning.ndcg(scores)),
            within_tolerance=correlation >= self._settings.tuning_spearman,
        )


def choose(trials: Sequence[Trial], *, allow_dynamic: bool) -> Trial:
    """Return the fastest trial that is within the tolerance, or the one closest to fp32 if none is."""
    allowed = [trial for trial in trials if allow_dynamic or trial.method != "dynamic"]
    if good := [trial for trial in allowed if trial.within_tolerance]:
        return max(good, key=lambda trial: (trial.speedup, trial.spearman))
    return max(allowed, key=lambda trial: trial.spearman)


def views_of(trials: Sequence[Trial], chosen: Trial) -> dict[str, Table | Chart]:
    """Return a table of the trials, and a chart of their speed against their quality."""
    rows = table(
        {
            "candidate": trial.name,
            "chosen": trial is chosen,
            "within tolerance": trial.within_tolerance,
            "speed over fp32": trial.speedup,
            "Spearman": trial.spearman,
            "top-1 agreement": trial.top1_agreement,
            "nDCG@10": trial.ndcg,
            "MB": trial.bytes / 1e6,
        }
        for trial in trials
    )
    points = {each.name + (" (chosen)" if each is chosen else ""): [(each.speedup, each.spearman)] for each in trials}
    chart = Chart(x="speed over fp32", y="Spearman with fp32", series=points, style="scatter")
    return {"trials": rows, "speed_against_quality": chart}


def _name(method: str, float_layers: Sequence[str]) -> str:
    name = method if method in ("fp32", "dynamic") else f"static {method}"
    return f"{name} with {counted(len(float_layers), 'float layer')}" if float_layers else name
