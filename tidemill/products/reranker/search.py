"""The `int8_onnx` build: try candidates on the tuning queries, and keep the fastest that ranks as fp32 does."""

import logging
import shutil
from functools import partial
from pathlib import Path

from tidemill.core.build import Outcome, Work
from tidemill.core.errors import TidemillError
from tidemill.core.files import read_jsonl, write_json
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.settings import identity
from tidemill.core.store import CARD, MANIFEST, Artifact
from tidemill.core.views import Chart, Table, counted, table
from tidemill.data.retrieval.beir import read_beir
from tidemill.products.reranker import cards, graphs, sensitivity
from tidemill.products.reranker.calibrate import calibrate
from tidemill.products.reranker.prepare import PreparedModel, prepare
from tidemill.products.reranker.quantize import write_dynamic, write_static
from tidemill.products.reranker.ranking import Shortlists
from tidemill.products.reranker.runtime import PairTokenizer
from tidemill.products.reranker.settings import QuantizationSettings
from tidemill.products.reranker.trials import Trial, TrialRunner, choose, views_of

log = logging.getLogger(__name__)


def search(settings: QuantizationSettings, work: Work) -> Outcome:
    """Quantise the fp32 model in several ways, and save the fastest that keeps its ranking on the tuning queries."""
    fp32 = work.inputs["fp32_onnx"]
    tokenizer = PairTokenizer(fp32.path, settings.max_length)
    pairs = [(row["query"], row["passage"]) for row in read_jsonl(work.inputs["calibration_set"].path / "pairs.jsonl")]
    tuning = Shortlists.of(
        read_beir(work.inputs["retrieval_tuning"].path), settings.tuning_queries, settings.candidates
    )
    if not pairs:
        raise TidemillError("calibration_set holds no query–passage pairs. Add documents, or calibration.pairs_source.")
    if not tuning.candidates:
        raise TidemillError("retrieval_tuning needs a query and two passages. Add documents, or benchmark.source.")

    runner = TrialRunner(fp32.path / graphs.MODEL, tokenizer, tuning, settings, work)
    model = prepare(fp32.path, *runner.probe(), settings, work.scratch)
    if not model.sites:
        raise TidemillError("reranker.operators: they match no linear layer of the model. Add MatMul.")
    one_by_one = (tokenizer.batch([pair]) for pair in work.track("calibrating", pairs, len(pairs)))
    ranges = calibrate(model, one_by_one, settings)

    trials = [
        runner.measure(method, (), partial(write_static, model, ranges[method], (), settings)) for method in ranges
    ]
    method = max(ranges, key=lambda name: next(each.spearman for each in trials if each.method == name))
    views: dict[str, Table | Chart] = {}
    if settings.max_float_share and not any(trial.within_tolerance for trial in trials):
        probes = [tokenizer.batch([pair]) for pair in tuning.sample(settings.sensitivity_pairs)]
        errors = sensitivity.score_errors(model, ranges[method], probes, settings.threads, work)
        views["layers_that_hurt"] = table(
            {"layers": ", ".join(site.nodes), "score error": errors[site]} for site in errors
        )
        for sites in sensitivity.float_layer_sets(list(errors), settings.max_float_share):
            trials.append(runner.measure(method, sites, partial(write_static, model, ranges[method], sites, settings)))
            if trials[-1].within_tolerance:
                break
    trials.append(runner.measure("dynamic", (), partial(write_dynamic, model, settings)))

    chosen = choose(trials, allow_dynamic=settings.allow_dynamic)
    if not chosen.within_tolerance:
        log.warning(
            f"No candidate reached reranker.tuning_spearman ({settings.tuning_spearman:g}). "
            f"The gates will judge the closest: {chosen.name}, at {chosen.spearman:.4f}."
        )
    _save(chosen, model, fp32, len(pairs), settings, work.out)
    return Outcome(
        {
            "summary": f"{chosen.name}, best of {counted(len(trials), 'candidate')}: {chosen.bytes / 1e6:,.1f} MB",
            "chosen": chosen.name,
            "dynamic": chosen.method == "dynamic",
            "float_layers": chosen.float_layers,
            "streamlined": model.streamlined,
            "needs_vnni": settings.needs_vnni,
            "bytes": chosen.bytes,
            "calibration_pairs": len(pairs),
            "tuning_queries": len(tuning.candidates),
            "tuning_spearman": chosen.spearman,
        },
        views=views_of([runner.baseline, *trials], chosen) | views,
    )


def _save(
    chosen: Trial, model: PreparedModel, fp32: Artifact, pairs: int, settings: QuantizationSettings, out: Path
) -> None:
    for file in graphs.files_of(chosen.path):
        shutil.move(file, out)
    for file in fp32.path.iterdir():
        if file.is_file() and file.name not in (CARD, MANIFEST) and not file.name.startswith(graphs.MODEL):
            shutil.copyfile(file, out / file.name)
    source = PinnedModel.model_validate(fp32.manifest.resolved["model"])
    record = {
        "format": 1,
        "model": identity(source),
        "method": chosen.method,
        "float_layers": chosen.float_layers,
        "weight_bits": 7 if settings.seven_bits else 8,
        "streamlined": model.streamlined,
        "calibration_pairs": pairs,
        "settings": identity(settings),
    }
    write_json(out / "quantization.json", record)
    cards.write_int8(
        out, source, record, min(settings.max_length, fp32.metrics["max_length"]), needs_vnni=settings.needs_vnni
    )
