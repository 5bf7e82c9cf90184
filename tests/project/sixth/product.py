from collections import Counter

from tidemill.core.baselines import Baseline
from tidemill.core.build import Build, Outcome
from tidemill.core.gates import at_least, gate
from tidemill.core.product import Command, Product
from tidemill.core.settings import Section, setting
from tidemill.core.step import Step
from tidemill.data.documents.corpus import read_documents
from tidemill.data.documents.steps import PDF_CORPUS


class GlossarySettings(Section):
    words: int = setting(5, "How many words it lists.", ge=1)
    min_coverage: float = setting(0.1, "The least share of the text that they make up.", ge=0, le=1)


def build(settings, work):
    counts = Counter(word for each in read_documents(work.inputs["pdf_corpus"].path) for word in each.text.split())
    commonest = dict(counts.most_common(settings.words))
    (work.out / "glossary.txt").write_text("\n".join(commonest))
    coverage = sum(commonest.values()) / counts.total()
    return Outcome({"summary": "a glossary", "coverage": coverage, "base_coverage": len(commonest) / len(counts)})


@gate()
def covers_the_text(metrics, limits):
    """Its words make up enough of the text."""
    return at_least("coverage", metrics["coverage"], limits.min_coverage)


def say_size(settings):
    print(f"It lists {settings.table(GlossarySettings).words} words.")
    return 0


GLOSSARY = Build("glossary_txt", 1, "The commonest words.", f"{__name__}:build", GlossarySettings, ("glossary",))

PRODUCT = Product(
    name="glossary",
    key=GLOSSARY.key,
    settings=GlossarySettings,
    description="The glossary.",
    steps=lambda _: Step(GLOSSARY, inputs=[PDF_CORPUS], gates=[covers_the_text], group="glossary"),
    baseline=Baseline("random words"),
    commands=[Command("glossary-size", "say how long it is", lambda _: None, f"{__name__}:say_size")],
)
