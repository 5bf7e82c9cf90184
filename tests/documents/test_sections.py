import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.pdfs import prose
from tidemill.data.documents.sections import find_sections
from tidemill.data.text.language import language_of

CITATIONS = {
    "latin": "Works, Q. F., and Ridge, H. ({year}). Fog and thread. Marsh Letters, {n}(2), 11-19.",
    "japanese": "[{n}] 霧工場，「糸と霧の研究」，湿地学会誌，{year}．",
    "hindi": "{n}. जल संस्थान ({year}). कोहरे से पानी. जल पत्रिका, 4(2), 11-19.",
    "arabic": "[{n}] معهد المياه، جمع الضباب، دار النشر، {year}.",
}


def found(*parts):
    text = "\n\n".join(parts)
    return [(each["kind"], text[each["start"] : each["end"]]) for each in find_sections(text)]


@pytest.mark.parametrize("script", CITATIONS)
def test_a_reference_list_is_found_by_its_form_in_any_script(script):
    entries = "\n\n".join(CITATIONS[script].format(n=n, year=2000 + n) for n in range(1, 7))
    assert found(prose(1), entries, "## Appendix", prose(2)) == [("references", entries)]


def test_a_short_reference_list_is_found_by_its_heading():
    entries = "## 7 References\n\nThe works handbook, 2019\n\nhttps://example.org/fog"
    assert found(prose(1), entries, "## Appendix", prose(2)) == [("references", entries)]


@pytest.mark.parametrize(
    "titles", [["Stringing", "Combing", "Lowering", "Mending"], ["糸張り", "手入れ", "降ろし方", "修理"]]
)
@pytest.mark.parametrize("entry", ["{} {}", "| {} | {} |"])
def test_contents_are_found_by_titles_that_come_again(titles, entry):
    entries = "\n".join(entry.format(title, 3 * at + 2) for at, title in enumerate(titles))
    assert found(entries, *(f"## {title}\n\n{prose(title)}" for title in titles)) == [("contents", entries)]


@pytest.mark.parametrize(
    "text",
    [
        "## References\n\n" + "\n\n".join(prose(n, 3) for n in range(5)),
        "\n\n".join(
            f"In {1990 + n}, the works, then new, grew (Ridge et al., {1995 + n}). {prose(n, 3)}" for n in range(6)
        ),
        "\n".join(f"{n}. In {1990 + n}, the wardens built a frame, a gutter, and a tank." for n in range(1, 7)),
        "\n".join(f"| Village {name} | {100 + 20 * n} |" for n, name in enumerate("ABCDEF")),
    ],
    ids=["a chapter on references", "prose that cites", "a chronology", "a sorted table"],
)
def test_what_only_resembles_them_is_not_marked(text):
    assert found(text) == []


@given(
    st.lists(
        st.sampled_from(["# Contents", "# References", "Combing 4", "# Combing", "```", "", "[1] A. B., c, 2001."])
    )
)
def test_sections_lie_in_order_inside_the_text(lines):
    text = "\n".join(lines)
    edges = [edge for each in find_sections(text) for edge in (each["start"], each["end"])]
    assert edges == sorted(set(edges))
    assert all(0 <= edge <= len(text) for edge in edges)


@pytest.mark.parametrize(
    ("language", "text"),
    [
        ("en", prose(1, 3)),
        ("de", "Das Wasser wird aus dem Nebel gewonnen und ist für die Dörfer bestimmt."),
        ("fr", "Le brouillard donne de l’eau, et les villages sont au pied de la crête."),
        ("es", "El agua de la niebla se recoge en una cisterna para los pueblos."),
        ("ru", "Вода собирается из тумана и по трубам идёт в деревню."),
        ("hi", "कोहरे से पानी इकट्ठा किया जाता है और गाँव में भेजा जाता है।"),
        ("zh", "雾中的水滴沿着细线流入 Amber Cistern 水池。"),
        ("und", "12 45 78 | 3.4"),
    ],
)
def test_the_language_is_named(language, text):
    assert language_of(text) == language
