"""The `coreml_packages` build: the source model as a Core ML package for each bucket and precision."""

import shutil
from bisect import bisect_left
from collections.abc import Sequence

from tidemill.classifier.buckets import Bucket
from tidemill.classifier.encoding import Encoder
from tidemill.classifier.package import packages_in
from tidemill.core.build import Outcome, Work
from tidemill.core.errors import TidemillError
from tidemill.core.models.pinned import PinnedModel
from tidemill.core.views import counted
from tidemill.products.classifier import ONNX_FOLDER
from tidemill.products.classifier.card import license_of, write_card
from tidemill.products.classifier.convert import Probe, buckets_of, convert
from tidemill.products.classifier.examples import Example, shipped_examples
from tidemill.products.classifier.parity import SMALLEST_TASK, examples_that_fit
from tidemill.products.classifier.report import versions
from tidemill.products.classifier.settings import ConversionSettings
from tidemill.products.classifier.source_model import SourceModel, load_source_model


def build(settings: ConversionSettings, work: Work) -> Outcome:
    """Convert the model, and write its packages with the tokenizer, the licences and a card."""
    pin = PinnedModel.model_validate(work.resolved["model"])
    source = load_source_model(pin, settings.trust_remote_code)
    settings = settings.model_copy(update={"license": settings.license or license_of(pin)})
    source.tokenizer.save_pretrained(work.out)
    encoder, shipped = Encoder.open(work.out), shipped_examples(with_tasks=not source.fixed_task)
    probes = {bucket: _probes(source, encoder, bucket, shipped) for bucket in buckets_of(settings, source)}
    conversion = {
        "native_parameters": sum(each.numel() for each in source.model.parameters()),
        "exported_parameters": sum(each.numel() for each in source.wrapper.parameters()),
        "wrapper_errors": convert(source, pin, settings, probes, work),
        "versions": versions(),
    }
    packages = packages_in(work.out)
    if pin.stored:
        shutil.copytree(pin.fetch() / ONNX_FOLDER, work.out / ONNX_FOLDER)
    pin.copy_licences(work.out)
    write_card(work.out, packages, pin, settings.license)
    summary = f"{counted(len(packages), 'package')}, {sum(package.size for package in packages) / 1e6:,.1f} MB"
    return Outcome(metrics={"summary": summary, "conversion": conversion})


def _probes(source: SourceModel, encoder: Encoder, bucket: Bucket, shipped: Sequence[Example]) -> list[Probe]:
    """Return inputs that check the wrapper: one that is almost empty, one that fills the bucket, and two between."""
    words = " ".join(example.text for example in shipped).split()

    def opening(count: int) -> Example:
        return Example(number=0, text=" ".join(words[:count]), tasks=() if source.fixed_task else (SMALLEST_TASK,))

    def overflows(count: int) -> bool:
        return not examples_that_fit([opening(count)], encoder, [bucket])

    too_many = bisect_left(range(bucket.length), True, key=overflows)
    if not too_many:
        raise TidemillError(f"classifier.lengths: no example fits in {bucket.length} tokens. Use a larger length.")
    extremes = examples_that_fit([opening(0), opening(too_many - 1)], encoder, [bucket])
    most_tasks = sorted(examples_that_fit(shipped[:32], encoder, [bucket]), key=lambda each: -len(each[0].tasks))
    probes = []
    for example, encoded in [*extremes, *most_tasks[:2]]:
        _, answers = next(source.answer([example]))
        probes.append((bucket.inputs(encoded, source.pad_id), answers))
    return probes
