from dataclasses import replace

import pymupdf
import pytest

from tests.documents.typesetting import body, put, read, runs, scan_of, stack, wrapped
from tests.support.pdfs import prose
from tests.support.servers import program
from tidemill.data.documents.corpus import Unfinished
from tidemill.data.documents.readers.pdf.damage import damage_in
from tidemill.data.documents.readers.pdf.ocr import Ocr
from tidemill.data.documents.tesseract import find_tesseract

ENGLISH = prose(1, 5)
HINDI = "किसान सुबह नदी के किनारे पानी भरने जाते हैं और शाम को अपने परिवार के लिए खाना बनाते हैं।"


@pytest.fixture(scope="module")
def engine():
    program("tesseract")
    return find_tesseract()


def card(text=ENGLISH):
    """A small page, since OCR costs by the area."""
    pdf = pymupdf.open()
    page = pdf.new_page(width=330, height=170)
    if text.isascii():
        stack(page, 20, 45, wrapped(text, 58))
    else:
        page.insert_htmlbox((20, 30, 310, 160), f"<p>{text} {text}</p>")
    return pdf


def test_only_the_scanned_page_is_read_by_ocr(engine):
    pdf = card(prose(2, 5))
    pdf.insert_pdf(scan_of(card()))

    document = read(pdf, Ocr(["hin", "eng"], engine))

    assert document.text == f"{prose(2, 5)}\n\n{ENGLISH}"
    assert document.page_methods == ["text", "ocr"]
    assert 0.9 < document.quality < 1


@pytest.mark.slow
def test_a_scan_that_was_fed_in_sideways_is_turned(engine):
    assert read(scan_of(card(), turn=90), Ocr(["eng"], engine)).text == ENGLISH


def test_a_text_layer_of_the_wrong_letters_is_replaced(engine):
    pdf = scan_of(card())
    shifted = "".join(chr(ord(letter) + 1) if letter.isalpha() else letter for letter in ENGLISH)
    stack(pdf[0], 20, 45, wrapped(shifted, 58), render_mode=3)

    assert read(pdf, Ocr(["eng"], engine)).text == ENGLISH
    assert read(pdf).text == ""


def with_misnamed_glyph(code, unicode, font="tiro"):
    """A sentence with a glyph before a number, which its font calls `unicode`."""
    pdf = pymupdf.open()
    page = pdf.new_page()
    runs(page, 60, 200, "The fee is ", (chr(code), {"fontname": font}), "180 a year.")
    xref = next(xref for xref, *_, name, _ in page.get_fonts() if name == font)
    pdf.update_object(cmap := pdf.get_new_xref(), "<<>>")
    ranges = f"1 begincodespacerange <00> <FF> endcodespacerange 1 beginbfchar <{code:02X}> <{unicode:04X}> endbfchar"
    pdf.update_stream(
        cmap, f"/CIDInit /ProcSet findresource begin 12 dict begin begincmap {ranges} endcmap end end".encode()
    )
    pdf.xref_set_key(xref, "ToUnicode", f"{cmap} 0 R")
    return pdf


@pytest.mark.parametrize("sign", "£$")
def test_a_sign_that_its_font_does_not_name_is_settled_by_ocr(engine, sign):
    pdf, without = with_misnamed_glyph(ord(sign), 0xE100), Ocr([], None)

    document = read(pdf, Ocr(["eng"], engine))

    assert (document.text, document.quality, document.page_methods) == (f"The fee is {sign}180 a year.", 1, ["text"])
    assert read(pdf, without).doubts == {"unknown_sign": 1}
    assert without.needed  # so that the file is read again once there is OCR


def test_ocr_alone_does_not_name_a_glyph(engine):
    heart = with_misnamed_glyph(0xA9, 0xE100, "symb")

    assert read(heart, Ocr(["eng"], engine)).text == "The fee is \ufffd180 a year."


def test_ocr_never_replaces_a_digit_of_the_text_layer(engine):
    pdf = with_misnamed_glyph(ord("£"), ord("7"))

    assert read(pdf, Ocr(["eng"], engine)).text == "The fee is 7180 a year."


@pytest.mark.slow
@pytest.mark.parametrize("scanned", [False, True])
def test_hindi_is_read_in_hindi(engine, scanned):
    pdf = card(HINDI)
    assert "किनारे" not in pdf[0].get_text()

    document = read(scan_of(pdf, dpi=300) if scanned else pdf, Ocr(["eng", "hin"], engine))

    assert "नदी के किनारे पानी भरने जाते हैं" in document.text
    assert document.language == "hi"


def test_without_the_means_a_page_is_left_out_with_the_remedy(engine):
    pdf = card(HINDI)
    english = body(pdf.new_page(), 1)
    for ocr, remedy in [
        (Ocr([], engine), "documents.ocr_languages is empty"),
        (Ocr(["hin"], None), "make services"),
        (Ocr(["eng"], engine), 'add a language such as "hin"'),
        (Ocr(["eng", "hin"], replace(engine, languages=["eng"])), "Tesseract lacks hin: run `make services`"),
    ]:
        document = read(pdf, ocr)

        assert (document.text, document.page_methods, document.quality) == (english, ["left_out", "text"], 0.5)
        assert document.left_out[0]["pages"] == [1]
        assert remedy in document.left_out[0]["detail"]


def test_a_scan_is_known_by_its_picture_though_it_bears_a_stamp():
    pdf = scan_of(card())
    put(pdf[0], 20, 165, "Scanned by the records office", 6)

    assert read(pdf).page_methods == ["left_out"]


def test_a_long_scan_goes_on_where_its_last_turn_ended(engine):
    pdf, kept = scan_of(card()), {}
    pdf.insert_pdf(scan_of(card(prose(2, 5))))

    def turn():
        def remember(key, compute):
            return kept.get(str(key)) or kept.setdefault(str(key), compute())

        return read(pdf, Ocr(["eng"], engine, remember, deadline=0))

    with pytest.raises(Unfinished):
        turn()
    assert turn().page_methods == ["ocr", "ocr"]


@pytest.mark.parametrize(
    "line",
    [
        HINDI,
        "பள்ளிக்கூடத்தில் மாணவர்கள் தினமும் காலையில் பாடம் படிக்கிறார்கள்",
        "Když přes noc zhoustne mlha, strážci vždy změří hladinu vody v nádrži čtvrti",
        "Nước được lấy từ sương mù trên đỉnh núi vào mỗi buổi sáng sớm",
        "for (int i = 0; i < n; ++i) { dst_ptr[i] = src_ptr[i] * cfg->mult; }",
        "GND VCC CLK RST DSP TMS TCK PWM SDRM BMS WR RD FLG JP1 SW2 HBG",
        "ACGTTGCA GGCTTACG TTGACCGT CGGCTTTC GGCCTTAG CCGTTGCC",
        "12.5% 13,400 (7.1) 88.0 $1,200 45.2* 19.9 0.004 <0.001 77",
        "\ufffd Each bullet of this list comes from a symbol font",
    ],
)
def test_unusual_but_sound_text_is_not_taken_for_damage(line):
    assert damage_in([line] * 14) is None


@pytest.mark.parametrize(
    "line",
    [
        "िकसान सुबह नदी के िकनारे पानी भरने जाते ह\ufffd",
        "Hkkjr ljdkj ds fdlku lqcg unh ds fdukjs ikuh Hkjus tkrs gSa vkSj 'kke dks cPpksa",
        "Âîäà ñîáèðàåòñÿ èç òóìàíà íà âûñîêîì õðåáòå êàæäóþ íî÷ü è óòðîì",
        '!"#$%&\' (!)*+ ,#-$. /0!1"2 #$%3& \'4(5)* 6!7"8# $9%:&;',
        "\ufffd\ufffd\ufffd\ufffd \ufffd\ufffd\ufffd a \ufffd\ufffd\ufffd\ufffd\ufffd",
    ],
)
def test_each_kind_of_wrong_text_layer_is_noticed(line):
    assert damage_in([line] * 14)
