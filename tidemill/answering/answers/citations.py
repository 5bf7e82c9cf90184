"""Finding which of the passages that a model read support what it wrote."""

from collections.abc import Container, Sequence
from dataclasses import dataclass

from tidemill.answering.answers.figures import Figure, figures_in, is_worked_out, without_figures
from tidemill.answering.search.ranking import Hit
from tidemill.data.retrieval.terms import telling_terms
from tidemill.data.text.sentences import sentence_spans

_LEAST_SUPPORT = 0.5
_MOST_OPERANDS = 12


@dataclass(frozen=True)
class Citation:
    """A passage that supports a sentence of the answer."""

    hit: Hit
    quote: str
    """Its sentence or row that has most of what the answer says."""


@dataclass(frozen=True)
class Support:
    """What the passages say to an answer."""

    citations: Sequence[Citation] = ()
    unsupported_numbers: Sequence[str] = ()
    """The numbers that are not in the question or a cited passage, nor worked out from others in the answer."""


def support_for(answer: str, question: str, hits: Sequence[Hit], marked: Container[int] = ()) -> Support:
    """Cite, for each sentence of the answer, the passage that has most of its words and figures, if any has enough.

    What the sentence only repeats from the question does not count. `marked` are the positions of the passages that
    the model itself has cited, which are preferred where they support it as well as any other.
    """
    asked, citations = figures_in(question), dict[int, Citation]()
    preferred = [hit for _, hit in sorted(enumerate(hits), key=lambda each: each[0] not in marked)]
    for start, end in sentence_spans(answer):
        sentence = answer[start:end]
        figures = [each for each in figures_in(sentence) if not _is_among(each, asked)]
        best = _best_support(sentence, figures, question, preferred)
        for hit in sorted(hits, key=lambda hit: hit is not best):
            # A sum may draw on several passages, each of which gives a figure that those before it lack.
            cited = [each for citation in citations.values() for each in figures_in(citation.hit.quoted)]
            lacking = [each for each in figures if not each.is_plain_integer and not _is_among(each, cited)]
            gives_figure = any(_is_among(each, figures_in(hit.passage.text)) for each in lacking)
            if (hit is best or gives_figure) and hit.number not in citations:
                citations[hit.number] = Citation(hit, _quote(sentence, figures, question, hit))
    known = [*asked, *(each for citation in citations.values() for each in figures_in(citation.hit.quoted))]
    stated = figures_in(answer)
    operands = [each for each in stated if _is_among(each, known)][:_MOST_OPERANDS]
    unsupported = []
    for figure in (each for each in stated if not _is_among(each, known)):
        if is_worked_out(figure, operands):
            operands = [*operands, figure][-_MOST_OPERANDS:]
        else:
            unsupported.append(figure.text)
    in_order = [citations[hit.number] for hit in hits if hit.number in citations]
    return Support(in_order, list(dict.fromkeys(unsupported)))


def _best_support(sentence: str, figures: Sequence[Figure], question: str, hits: Sequence[Hit]) -> Hit | None:
    """Return the passage with most of the sentence's claims, and among equals the one whose quote is to the point."""

    def fit(hit: Hit) -> tuple[float, int]:
        language, quote = hit.document.language, _quote(sentence, figures, question, hit)
        in_common = telling_terms(question, language) & telling_terms(quote, language)
        return _share(sentence, figures, question, hit.quoted, language), len(in_common)

    best = max(hits, key=fit, default=None)
    return best if best and fit(best)[0] >= _LEAST_SUPPORT else None


def _share(sentence: str, figures: Sequence[Figure], question: str, text: str, language: str) -> float:
    """Return the share of the sentence's own claims that the text has, a figure counting as three words."""
    claimed = telling_terms(without_figures(sentence), language) - telling_terms(question, language)
    there = figures_in(text)
    found = len(claimed & telling_terms(text, language)) + 3 * sum(_is_among(each, there) for each in figures)
    return found / max(len(claimed) + 3 * len(figures), 1)


def _quote(sentence: str, figures: Sequence[Figure], question: str, hit: Hit) -> str:
    body, language = hit.passage.body, hit.document.language
    asked = telling_terms(question, language)

    def fit(line: str) -> tuple[float, int]:
        return _share(sentence, figures, question, line, language), len(asked & telling_terms(line, language))

    return max((body[start:end].strip() for start, end in sentence_spans(body)), key=fit)


def _is_among(figure: Figure, others: Sequence[Figure]) -> bool:
    return any(figure.rounds(other) for other in others)
