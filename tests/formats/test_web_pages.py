import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.support.formats import book, unzipped, zipped
from tests.support.pdfs import prose

ARTICLE = prose(1, 8)
LINKS = '<a href="/">Home</a> <a href="/a">About</a> <a href="/c">Contact</a>'


def text_of(files, html):
    return files.read("a.html", html).text


def test_the_article_stays_and_the_site_around_it_is_counted(files):
    found = files.read(
        "a.html",
        f"""<title>Fog | The Works</title><meta property="article:modified_time" content="2024-05-06T07:08:09Z">
        <header>The Works</header><nav>{LINKS}</nav><div class="cookie-banner">We use cookies. <button>OK</button></div>
        <main><article><header><h1>Fog<a class="headerlink" href="#fog">¶</a></h1></header><p>{ARTICLE}</p>
        <script>track()</script><img src="data:image/png;base64,AAAA"><aside>Mind the tide.</aside></article></main>
        <aside>Popular</aside><div>Subscribe!</div><footer>© The Works</footer>""",
    )

    assert found.text == f"# Fog\n\n{ARTICLE}\n\nMind the tide."
    assert (found.title, found.modified, found.locate("Mind")) == ("Fog", "20240506070809", "section Fog")
    others = ["cookie_notice", "outside_article", "picture", "script", "sidebar", "site_footer", "site_header"]
    assert found.removed == {"menu": 2} | dict.fromkeys(others, 1)


def test_a_page_without_landmarks_loses_its_menus_too(files):
    page = f'<div>{LINKS}</div><h1>Fog</h1><p>{ARTICLE}<div id="footer">Imprint</div>'

    assert text_of(files, page) == f"# Fog\n\n{ARTICLE}"


@pytest.mark.parametrize(
    "kept",
    [
        '<section id="cookies"><p>Kept: cookies last a day.</section>',
        '<div class="menu">Kept: eel pie, 12 €</div>',
        '<div class="hidden md:block">Kept</div>',
        '<style>.tab {display: none} .tab.on {display: block}</style><div class="tab on">Kept</div>',
        "<style>@media print { .a {display: none} } .b::after {display: none}</style><p class='a b'>Kept",
        "<details><summary>More</summary>Kept</details>",
        '<h2><button aria-expanded="false">Kept?</button></h2>',
        f"<nav>An unclosed tag. Kept. {ARTICLE * 2}",
        '<div style="font-size:0"><span style="font-size:12px">Kept</span></div>',
    ],
)
def test_content_that_only_looks_like_furniture_stays(files, kept):
    assert "Kept" in text_of(files, f"<h1>Fog</h1><p>{ARTICLE}</p>{kept}")


@pytest.mark.parametrize(
    "hidden",
    [
        "<p hidden>Gone</p>",
        '<p style="DISPLAY : none">Gone</p>',
        '<style>/* } */ #a, .b > i { color: red; visibility: hidden }</style><p class="b"><i>Gone</i>',
        '<span style="position:absolute; left:-9999px">Gone</span>',
        '<span style="font-size:0">Gone</span>',
        "<template>Gone</template><noscript>Gone</noscript><!-- Gone --><dialog>Gone</dialog><del>Gone</del>",
    ],
)
def test_what_a_browser_does_not_show_is_left_out(files, hidden):
    assert text_of(files, f"<p>{ARTICLE}</p>{hidden}") == ARTICLE


def test_lists_code_and_notation_read_as_in_a_pdf(files):
    page = """<ol start="3" type="a"><li>Cut<ul><li><input type="checkbox" checked> dry</ul><li value="9">Soak</ol>
    <pre><code><span>if</span> a &lt; b:<br>    go()</code></pre>
    <p>10<sup>5</sup>&nbsp;H<sub>2</sub>O, <a href="https://x.example">the 2<sup>nd</sup></a> hy&shy;phen<br>and
    <math><msup><mi>x</mi><mn>2</mn></msup><annotation>tex</annotation></math>"""

    assert text_of(files, page).split("\n\n") == [
        "c. Cut\n    - [x] dry\ni. Soak",
        "```\nif a < b:\n    go()\n```",
        "10^5 H_2O, the 2nd hyphen\nand x^{2}",
    ]


def test_a_statements_spacers_and_signs_make_no_columns(files):
    page = """<table><caption>Results</caption>
    <tr><td><td colspan="7">Year ended<tr><td><td colspan="3">2024<td><td colspan="3">2023
    <tr><td>Sales<td>$<td>1,200<td><td><td>$<td>900<td>
    <tr><td>Loss<td colspan="2">(35<td>)<td><td colspan="2">4<td>%</table>"""

    assert text_of(files, page).split("\n\n") == [
        "Results",
        "|  | Year ended 2024 | Year ended 2023 |\n|---|---|---|\n| Sales | $1,200 | $900 |\n| Loss | (35) | 4% |",
    ]


def test_a_table_that_lays_out_the_page_gives_its_content(files):
    inner = "<table><tr><th>Site<th>Litres<tr><td>North<td>12</table>"

    assert text_of(files, f"<table><tr><td>Number 4<td><h1>Fog</h1>{inner}</table>").split("\n\n") == [
        "Number 4",
        "# Fog",
        "| Site | Litres |\n|---|---|\n| North | 12 |",
    ]


@given(st.lists(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3), st.booleans()), max_size=4), max_size=5))
def test_no_merging_of_cells_loses_a_text_or_leaves_a_ragged_row(files, rows):
    html, texts = "<p>Table<table>", []
    for top, row in enumerate(rows):
        html += "<tr>"
        for left, (columns, height, is_filled) in enumerate(row):
            texts.append(f"c{top}{left}" * is_filled)
            html += f'<td colspan="{columns}" rowspan="{height}">{texts[-1]}'

    text = text_of(files, html)

    assert all(each in text for each in texts)
    assert len({line.count("|") for line in text.splitlines() if line.startswith("|")}) <= 1


def test_tags_that_are_never_closed_lose_nothing(files):
    assert text_of(files, "".join(f"<font size={n}><div>{n}" for n in range(1500))).endswith("1498\n\n1499")


@pytest.mark.parametrize(
    ("declaration", "encoding"),
    [
        ("", "utf-8"),
        ("", "utf-8-sig"),
        ("", "utf-16"),
        ('<meta charset="utf-16">', "utf-8"),
        ('<meta charset="windows-1252">', "utf-8-sig"),
        ('<meta charset="gb2312">', "gb18030"),
        ('<meta charset="iso-8859-1">', "cp1252"),
        ('<meta http-equiv="Content-Type" content="text/html; charset=windows-1252">', "cp1252"),
        ('<?xml version="1.0" encoding="ISO-8859-15"?>', "iso-8859-15"),
    ],
)
def test_a_page_reads_the_same_in_any_encoding_that_it_declares(files, declaration, encoding):
    assert text_of(files, f"{declaration}<p>Café\r\n12 €<pre>a\r\nb".encode(encoding)) == "Café 12 €\n\n```\na\nb\n```"


def test_an_encoding_that_is_not_declared_is_not_guessed(files):
    rejected = files.rejection("a.html", "<p>Tea\n<p>£5".encode("cp1252"))

    assert (rejected.reason, rejected.detail[:19]) == ("unknown_encoding", "line 2 is not UTF-8")


def test_a_book_is_read_in_the_order_of_its_spine_with_its_notes(files):
    data = book(
        f'<nav epub:type="toc">{LINKS}</nav>',
        '<h1>Reeds</h1><script src="a.js"/><p>Cut in <a epub:type="pagebreak">17</a>July.</p><p class="key">B</p>',
        '<h1>Eels</h1><aside epub:type="footnote">Smoked.</aside>',
        more={"OPS/style.css": ".key { display: none }"},
    )

    found = files.read("a.epub", data)

    assert found.text == "# Reeds\n\nCut in July.\n\n# Eels\n\nSmoked."
    assert (found.title, found.modified) == ("The Marsh", "20210304")
    assert (found.page_of("Smoked"), found.locate("Smoked")) == (2, "section Eels")
    assert found.removed == {"hidden_text": 1, "menu": 1, "page_number": 1, "script": 1}


def test_a_missing_chapter_is_named_and_drm_is_a_rejection(files):
    members = unzipped(book("<p>One</p>", "<p>Two</p>"))
    locked = '<encryption><CipherReference URI="OPS/text/part%201.xhtml"/></encryption>'

    assert files.rejection("a.epub", zipped(members | {"META-INF/encryption.xml": locked})).reason == "encrypted"
    del members["OPS/text/part 1.xhtml"]
    assert files.read("a.epub", zipped(members)).page_methods == ["text", "left_out"]
