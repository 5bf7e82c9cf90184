"""Each product's figures beside its baseline's, and its size against its quality."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from tidemill.views import figures

Metrics = Mapping[str, Any]
Point = tuple[float, float]
_PREFIXES = ("base_", "original_", "fp32_", "native_")
_NO_PAIRS = ("answers", "parameters")  # counts that only look like a figure and its baseline's


class Pair(NamedTuple):
    ours: float
    baseline: float | None


@dataclass(frozen=True)
class Yardstick:
    baseline: str = "baseline"
    quality: str = ""
    sizes: Callable[[Metrics], dict[str, Point]] = lambda _: {}
    """Megabytes and quality: of the baseline under "baseline", and of each variant under its name."""
    more: Callable[[Metrics], Iterator[tuple[str, Pair]]] = lambda _: iter(())
    remedy: str = ""
    """For a baseline that the user has to name."""

    def pairs(self, metrics: Metrics) -> dict[str, Pair]:
        """A metric such as `base_loss` is the baseline of `loss`, however deep the two lie."""
        flat, pairs = numbers(metrics), {}
        for name, value in flat.items():
            path, dot, last = name.rpartition(".")
            for prefix in _PREFIXES if last not in _NO_PAIRS else ():
                if (baseline := flat.get(f"{path}{dot}{prefix}{last}")) is not None:
                    pairs[name] = Pair(value, baseline)
        with suppress(KeyError, TypeError):  # not evaluated, or a figure that was not finite
            pairs.update(self.more(metrics))
        points = self.points(metrics)
        if reference := points.pop("baseline", None):
            pairs |= {f"size in MB {name}".strip(): Pair(size, reference[0]) for name, (size, _) in points.items()}
        return pairs

    def points(self, metrics: Metrics) -> dict[str, Point]:
        try:
            return {name: (float(size), float(quality)) for name, (size, quality) in self.sizes(metrics).items()}
        except (KeyError, TypeError):
            return {}


def numbers(metrics: Metrics) -> dict[str, float]:
    return {name: each for name, each in figures(metrics).items() if not isinstance(each, str | bool)}


def _compressed(size: str, baseline: str) -> Callable[[Metrics], dict[str, Point]]:
    def sizes(metrics: Metrics) -> dict[str, Point]:
        megabytes = metrics[size] / 1e6
        return {"baseline": (megabytes / metrics["size_ratio"], metrics[baseline]), "": (megabytes, metrics["ndcg"])}

    return sizes


def _packages(metrics: Metrics) -> dict[str, Point]:
    sizes, buckets = metrics["package_bytes"], metrics["buckets"]
    return {"baseline": (4 * metrics["conversion"]["native_parameters"] / 1e6, 1.0)} | {
        name: (sizes[name] / 1e6, 1 - each["changed_share"]) for name, each in buckets.items() if each["decisions"]
    }


def _agreement(metrics: Metrics) -> Iterator[tuple[str, Pair]]:
    for name, (_, agreement) in _packages(metrics).items():
        if name != "baseline":
            yield f"decisions unchanged {name}", Pair(agreement, 1.0)


def _knowledge(metrics: Metrics) -> Iterator[tuple[str, Pair]]:
    for name, side in (("right answers", "trained"), ("right answers on held-out text", "control")):
        if (scores := metrics["knowledge"][side])["questions"]:
            yield name, Pair(float(scores["adapter"]["value"]), scores["base"]["value"])


def _speed(metrics: Metrics) -> Iterator[tuple[str, Pair]]:
    yield "relative speed", Pair(float(metrics["speedup"]), 1.0)


def _compression(metrics: Metrics) -> Iterator[tuple[str, Pair]]:
    for language, ours in metrics["held_out"].items():
        theirs = [each[language]["bytes_per_token"] for each in metrics["references"].values() if language in each]
        yield (
            f"bytes per token, {language}",
            Pair(float(ours["bytes_per_token"]), max(filter(None, theirs), default=None)),
        )


YARDSTICKS = {
    "qlora_adapter": Yardstick("base model", more=_knowledge),
    "tokenizer_json": Yardstick(
        "best reference", more=_compression, remedy="Name some tokenizers in tokenizer.references."
    ),
    "nvfp4_checkpoint": Yardstick("16-bit original", "nDCG@10", _compressed("weight_bytes", "original_ndcg")),
    "int8_onnx": Yardstick("fp32", "nDCG@10", _compressed("bytes", "fp32_ndcg"), _speed),
    "coreml_packages": Yardstick("PyTorch", "decisions unchanged", _packages, _agreement),
}
