"""What supports an answer, and whether an answer is right."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tidemill.answering.answers.citations import support_for
from tidemill.answering.answers.figures import figures_in
from tidemill.answering.evaluation.grading import is_right
from tidemill.answering.search.index import IndexedDocument
from tidemill.answering.search.ranking import Hit
from tidemill.data.instructions.questions import Question
from tidemill.data.search_passages import Passage

DOCUMENT = IndexedDocument(
    id="d", source="d.pdf", identity="Acme", language="en", format="pdf", digest="", first=0, passages=3
)
HEAD = "(in millions)\n| | 2018 | 2017 |\n|---|---|---|"
PARTS = [
    ("", "The company makes tape and glue."),
    (HEAD, "| Sales | 900 | 800 |\n| Capital spending | (1,577) | (1,373) |"),
]
PARTS += [("", "Its plant in Lyon, which has 310 workers, was sold.")]
HITS = [Hit(at, Passage("d", at + 1, "", "", head, body, at), DOCUMENT, 0) for at, (head, body) in enumerate(PARTS)]


@pytest.mark.parametrize(
    ("answer", "pages", "flagged"),
    [
        ("It was $1,577 million.", [2], []),
        ("About $1.6 billion in 2018.", [2], []),
        ("It was $2,562 million.", [], ["$2,562 million"]),
        ("It rose from 1,373 to 1,577, by 204, or 14.9%.", [2], []),
        ("It rose from 1,373 to 1,577, by 240.", [2], ["240"]),
        ("It rose by 204.", [], ["204"]),
        ("It makes tape. The plant in Lyon was sold.", [1, 3], []),
        ("The capital spending of Acme is unknowable.", [], []),
        ("1. It makes glue, says its 10-K.", [1], []),
    ],
)
def test_only_what_supports_an_answer_is_cited_and_other_numbers_are_flagged(answer, pages, flagged):
    support = support_for(answer, "What was Acme's capital spending in 2018?", HITS)

    assert ([each.hit.passage.page for each in support.citations], support.unsupported_numbers) == (pages, flagged)


@pytest.mark.parametrize(
    "text", ["Es sind 3,{} Prozent", "It is Rs.{}00", "CHF{}00", "酒店限额为{}00元", "{}2V", "{} 500 euros"]
)
def test_a_changed_number_is_flagged_however_numbers_are_written(text):
    hits = [Hit(0, Passage("d", 1, "", "", "", text.format(5), 0), DOCUMENT, 0)]

    assert [len(support_for(text.format(digit), "?", hits).unsupported_numbers) for digit in (5, 9)] == [0, 1]


def test_a_citation_quotes_the_row():
    (citation,) = support_for("1,577", "What was the capital spending?", HITS).citations

    assert citation.quote == "| Capital spending | (1,577) | (1,373) |"


@pytest.mark.parametrize(
    ("expected", "answer", "right"),
    [
        ("$1577.00", "It spent $1.577 billion.", True),
        ("$1577.00", "(1,577) million", True),
        ("$1577.00", "1,373", False),
        ("$8.70", "8,738 million", True),
        ("$400,000,000 increase.", "It increased by $400 million.", True),
        ("yellow resin", "Black resin seals it.", False),
        ("every six weeks", "every two weeks", False),
        ("14 March 2019", "14 July 2019", False),
        ("40 litres", "40 days", False),
        ("40 litres", "40", True),
        ("ninety thousand litres", "It holds 90,000 litres.", True),
        ("nine", "Three hundred.", False),
        ("Python 3.11", "Python 3.12", False),
        ("3,5 %", "3,9 %", False),
        ("12,50 €", "12.50 euros", True),
        ("1 200", "1200", True),
        ("1.234,5", "1,234.5", True),
        ("Rs 1,00,000", "Rs.1 lakh", True),
        ("yes", "Yes, it is.", True),
        ("$400 million", "$400 billion", False),
        ("5.4%", "a margin of 0.054", True),
        ("5.4%", "54%", False),
        ("2019", "in 2018", False),
        ("308", "They gave up 308 points.", True),
        ("black larch", "It is made of Black Larch.", True),
        ("a pathogen that is borne by mosquitoes", "a pathogen borne by mosquitoes", True),
        ("Yes, the business is cyclical", "No, the business is not cyclical", False),
        ("the frame is oak", "What is the frame made of?", False),
    ],
)
def test_an_answer_is_right_by_its_number_in_any_unit_or_by_its_words(expected, answer, right):
    assert is_right(Question(question="What is the frame made of?", answers=[expected]), answer) is right


@given(st.text("0123456789.,%$()- mbkillon٣²", max_size=60))
def test_any_text_supports_its_own_figures(text):
    assert all(figure.rounds(figure) and figure.is_close_to(figure, 0) for figure in figures_in(text))
