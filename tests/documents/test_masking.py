import pymupdf
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.documents.typesetting import put, read
from tidemill.documents.masking import Mask

ALL = ["emails", "phones", "credentials"]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Write to first.last+fog@works.example.org.", "Write to [EMAIL]."),
        ("{warden, clerk}@example.org", "[EMAIL]"),
        ("連絡先はwarden@example.jpです", "連絡先は[EMAIL]です"),
        ("Ring +44 20 7946 0958, or (202) 555-0143.", "Ring [PHONE], or [PHONE]."),
        ("202–555–0143 or 020 7946 0958 or +91-98765-43210", "[PHONE] or [PHONE] or [PHONE]"),
        ("Tel: 5550143", "Tel: [PHONE]"),
        ("password = hunter22; user = warden", "password = [CREDENTIAL]; user = warden"),
        ('"api_key": "plain words"', '"api_key": [CREDENTIAL]'),
        ("The password is Fog4ever.", "The password is [CREDENTIAL]."),
        ("postgres://warden:fog@db.example.org/x", "postgres://[CREDENTIAL]@db.example.org/x"),
        ("key " + "AKIA" + "A1" * 8, "key [CREDENTIAL]"),
        ("use " + "ghp_" + "a1B" * 12, "use [CREDENTIAL]"),
        ("Authorization: Bearer abc123def456ghi789", "Authorization: Bearer [CREDENTIAL]"),
        ("-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY----- ok", "[CREDENTIAL] ok"),
    ],
)
def test_what_is_private_is_masked(text, masked):
    assert Mask(ALL)(text) == masked


@pytest.mark.parametrize(
    "text",
    [
        "On 2024-03-15, 1,234,567 litres (up +12.5 from 2019-2020) reached 192.168.10.100.",
        "ISBN 978-1-60558-392-1, pages 100-200, doi 10.1145/1542476.1542528",
        "| 120 | 450 | 3000 | and 100 200 3000",
        "Password: enter it twice. The token is passed on, and recall@10 is 0.9.",
        "sha256 " + "9f86d081" * 8,
    ],
)
def test_figures_and_prose_are_left_alone(text):
    assert Mask(ALL)(text) == text


def test_only_the_kinds_asked_for_are_masked_and_pages_still_start_where_they_do():
    pdf = pymupdf.open()
    put(pdf.new_page(), 60, 200, "Write to a.very.long.address@example.org or ring +44 20 7946 0958.")
    put(pdf.new_page(), 60, 200, "The second page.")

    document = read(pdf, mask=["emails"])

    assert document.text.startswith("Write to [EMAIL] or ring +44 20 7946 0958.")
    assert document.text[document.page_starts[1] :] == "The second page."
    assert document.masked == {"emails": 1}


@given(
    st.lists(st.sampled_from(["a", "@", "b.org", "\f", " ", "+44", "2079460958", "password=", "-", "x1Y2"])).map(
        "".join
    )
)
def test_masking_keeps_every_page_turn(text):
    assert Mask(ALL)(text).count("\f") == text.count("\f")
