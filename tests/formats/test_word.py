from datetime import datetime

from tests.support.formats import NAMESPACES, patched, saved, unzipped, word, zipped
from tests.support.pdfs import prose


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def paragraph(*runs, properties=""):
    return f"<w:p><w:pPr>{properties}</w:pPr>{''.join(each if each[0] == '<' else run(each) for each in runs)}</w:p>"


def item(text, list_id, level=0, style=""):
    numbering = f'<w:numPr><w:ilvl w:val="{level}"/><w:numId w:val="{list_id}"/></w:numPr>'
    return paragraph(text, properties=f'<w:pStyle w:val="{style}"/>' * bool(style) + numbering)


def definition(id, *levels):
    """Each level is its format and its pattern."""
    rules = (
        f'<w:lvl w:ilvl="{at}"><w:start w:val="1"/><w:numFmt w:val="{format}"/><w:lvlText w:val="{pattern}"/></w:lvl>'
        for at, (format, pattern) in enumerate(levels)
    )
    instance = f'<w:num w:numId="{id}"><w:abstractNumId w:val="{id}"/></w:num>'
    return f'<w:abstractNum w:abstractNumId="{id}">{"".join(rules)}</w:abstractNum>{instance}'


def read(files, *body, numbering=""):
    return files.read("a.docx", saved(word("".join(body), numbering)))


def test_headings_bullets_and_properties_are_read_and_a_citation_names_the_section(files):
    document = word()
    document.add_heading("Cistern survey", 0)
    document.add_heading("Methods", 2)
    document.add_paragraph("Sound the walls.", "List Bullet")
    document.add_paragraph("# is no heading here.")
    document.core_properties.modified = datetime(2024, 5, 6, 7, 8, 9)

    found = files.read("a.docx", saved(document))

    assert found.text == "# Cistern survey\n\n## Methods\n\n- Sound the walls.\n\n\\# is no heading here."
    assert (found.title, found.modified) == ("Cistern survey", "20240506070809")
    assert found.locate("Sound") == "section Methods"


def test_lists_and_headings_have_the_numbers_that_word_shows(files):
    clauses = definition(1, ("decimal", "%1."), ("decimal", "%1.%2"), ("lowerRoman", "(%3)"))
    restart = '<w:lvlOverride w:ilvl="0"><w:startOverride w:val="7"/></w:lvlOverride>'
    again = f'<w:num w:numId="3"><w:abstractNumId w:val="1"/>{restart}</w:num>'
    body = [
        item("Scope", 2, style="Heading1"),
        *(item(text, 1, level) for text, level in [("Term", 0), ("Start", 1), ("Day", 2), ("Hour", 2), ("End", 1)]),
        paragraph("Meanwhile."),
        *(item(text, id, level) for text, id, level in [("Fees", 1, 0), ("Due", 1, 1), ("Annex", 3, 0), ("Map", 3, 0)]),
    ]

    found = read(files, *body, numbering=clauses + definition(2, ("upperLetter", "Part %1")) + again)

    assert found.text == (
        "# Part A Scope\n\n1. Term\n    1.1 Start\n        (i) Day\n        (ii) Hour\n    1.2 End\n\nMeanwhile.\n\n"
        "2. Fees\n    2.1 Due\n7. Annex\n8. Map"
    )


def test_merged_cells_give_one_whole_header_and_a_label_in_each_row(files):
    document = word()
    table = document.add_table(5, 3)
    for (top, left), (bottom, right), text in [
        ((0, 0), (1, 0), "Site"),
        ((0, 1), (0, 2), "Litres"),
        ((2, 0), (3, 0), "North | upper"),
        ((4, 0), (4, 2), "Provisional"),
    ]:
        table.cell(top, left).merge(table.cell(bottom, right)).text = text
    for row, texts in enumerate([("2023", "2024"), ("1,200", "(35)"), ("7", "8")], start=1):
        table.cell(row, 1).text, table.cell(row, 2).text = texts

    assert files.read("a.docx", saved(document)).text == (
        "| Site | Litres 2023 | Litres 2024 |\n|---|---|---|\n| North \\| upper | 1,200 | (35) |\n"
        "| North \\| upper | 7 | 8 |\n| Provisional |  |  |"
    )


def test_changes_are_accepted_and_what_is_not_seen_is_left_out_and_counted(files):
    deleted = "<w:del><w:r><w:delText>40</w:delText></w:r></w:del>"
    document = word(
        paragraph("The fee is ", deleted, f"<w:ins>{run('45')}</w:ins>", run(" (floor 30)", "<w:vanish/>"), ".")
        + paragraph("Two halves ", run("were ", "<w:strike/>"), properties="<w:rPr><w:del/></w:rPr>")
        + paragraph("are one.", run(" Shown.", '<w:vanish w:val="0"/>'))
    )
    document.sections[0].header.paragraphs[0].text = "Confidential"
    document.add_comment(document.paragraphs[0].runs[0], "Too low?")

    found = files.read("a.docx", saved(document))

    assert found.text == "The fee is 45.\n\nTwo halves are one. Shown."
    assert found.removed == dict.fromkeys(
        ["comment", "hidden_text", "running_header", "struck_text", "tracked_deletion"], 1
    )


def test_a_deleted_item_takes_no_number(files):
    gone = item("x", 1).replace(run("x"), "<w:del><w:r><w:delText>Old</w:delText></w:r></w:del>")
    gone = gone.replace("</w:pPr>", "<w:rPr><w:del/></w:rPr></w:pPr>")

    found = read(files, item("First", 1), gone, item("Second", 1), numbering=definition(1, ("decimal", "%1.")))

    assert found.text == "1. First\n2. Second"


def test_a_footnote_follows_its_paragraph_and_its_mark_changes_no_figure(files):
    marks = [f'<w:r><w:footnoteReference w:id="{id}"/></w:r>' for id in (9, 4)]
    members = unzipped(saved(word(paragraph("It held 120", *marks, " tonnes.") + paragraph("Next."))))
    notes = "".join(
        f'<w:footnote w:id="{id}">{paragraph(text)}</w:footnote>' for id, text in [(4, "Dry."), (9, "Net.")]
    )
    link = '<Relationship Id="n" Type="http://x/footnotes" Target="footnotes.xml"/></Relationships>'
    data = zipped(members | {"word/footnotes.xml": f"<w:footnotes {NAMESPACES}>{notes}</w:footnotes>"})

    found = files.read("a.docx", patched(data, "word/_rels/document.xml.rels", "</Relationships>", link))

    assert found.text == "It held 120^1,2 tonnes.\n\n^1 Net.\n\n^2 Dry.\n\nNext."


def test_a_text_box_is_read_once_though_the_file_has_it_twice(files):
    box = f"<w:txbxContent>{paragraph('Mind the gap.')}</w:txbxContent>"
    shape = f"<wps:wsp><wps:txbx>{box}</wps:txbx></wps:wsp>"
    new = f"<wp:anchor><a:graphic><a:graphicData>{shape}</a:graphicData></a:graphic></wp:anchor>"
    both = f"<mc:Choice><w:drawing>{new}</w:drawing></mc:Choice><mc:Fallback><w:pict>{box}</w:pict></mc:Fallback>"

    found = read(files, paragraph("Before ", f"<w:r><mc:AlternateContent>{both}</mc:AlternateContent></w:r>", "after."))

    assert found.text == "Before after.\n\nMind the gap."


def test_superscripts_symbols_equations_and_fields_read_as_they_show(files):
    def mark(kind, inside=""):
        return f'<w:r><w:fldChar w:fldCharType="{kind}">{inside}</w:fldChar></w:r>'

    def math(name, text):
        return f"<m:{name}><m:r><m:t>{text}</m:t></m:r></m:{name}>"

    raised, lowered = (f'<w:vertAlign w:val="{each}script"/>' for each in ("super", "sub"))
    sign, micro = '<w:r><w:sym w:font="Symbol" w:char="F0B1"/></w:r>', run("m", '<w:rFonts w:ascii="Symbol"/>')
    code, box = (
        "<w:r><w:instrText>REF x</w:instrText></w:r>",
        "<w:ffData><w:checkBox><w:checked/></w:checkBox></w:ffData>",
    )

    found = read(
        files,
        paragraph("10", run("5", raised), " H", run("2", lowered), "O ", sign, "3 ", micro, "g"),
        paragraph(f"<m:oMath><m:r><m:t>2</m:t></m:r><m:f>{math('num', '1')}{math('den', 'n+1')}</m:f></m:oMath>"),
        paragraph(
            mark("begin", box), mark("end"), "See ", mark("begin"), code, mark("separate"), "Table 4", mark("end")
        ),
    )

    assert found.text == "10^5 H_2O ±3 μg\n\n2 1/(n+1)\n\n[x] See Table 4"


def test_a_field_that_is_never_closed_does_not_hide_the_rest(files):
    found = read(files, paragraph("One.", '<w:r><w:fldChar w:fldCharType="begin"/></w:r>'), paragraph("Two."))

    assert found.text == "One.\n\nTwo."


def test_pages_are_those_that_word_laid_out(files):
    turn, forced = "<w:r><w:lastRenderedPageBreak/></w:r>", '<w:r><w:br w:type="page"/></w:r>'

    found = read(files, paragraph("One ", turn, "two."), paragraph(forced), paragraph(turn, "Three."))

    assert found.text == "One two.\n\nThree."
    assert [found.page_of(each) for each in ("One", "two", "Three")] == [1, 2, 3]
    assert found.locate("Three") == "paragraph 2"


def test_without_words_own_pages_a_long_file_is_still_divided(files):
    found = read(files, *(paragraph(prose(seed, 5)) for seed in range(40)))

    assert len(found.text) / 4000 < found.pages < len(found.text) / 2000


def test_bold_lines_are_headings_only_where_no_style_makes_any(files):
    body = paragraph(run("Findings", "<w:b/>")), paragraph(run("It leaks.", "<w:b/>"))

    assert read(files, *body).text == "## Findings\n\nIt leaks."
    assert read(files, item("Survey", 0, style="Heading1"), *body).text == "# Survey\n\nFindings\n\nIt leaks."


def test_a_table_that_only_frames_text_gives_that_text(files):
    document = word()
    cell = document.add_table(1, 1).cell(0, 0)
    cell.text = "Warning"
    cell.add_paragraph("Close the valve.", "List Bullet")

    assert files.read("a.docx", saved(document)).text == "Warning\n\n- Close the valve."


def test_strict_open_xml_reads_like_the_usual_kind(files):
    usual, strict = "schemas.openxmlformats.org/wordprocessingml/2006", "purl.oclc.org/ooxml/wordprocessingml"

    assert (
        files.read("a.docx", patched(saved(word(paragraph("Same."))), "word/document.xml", usual, strict)).text
        == "Same."
    )
