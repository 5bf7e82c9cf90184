"""Keys and card numbers here are made up, and put together at run time so that no scanner takes them for real."""

import pymupdf
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.documents.typesetting import put, read
from tidemill.data.documents.corpus import Document
from tidemill.data.documents.masking import Mask

ALL = ["emails", "phones", "credentials"]
RANDOM = "q7Lm2Xv9Tb4Rk8Wz1Nc6Hd3Jf5Gp0Sy7UaE2oI4uB9eM3xK6"
LABELS = ["Password", "Passwort", "Wachtwoord", "Contraseña", "Mot de passe", "Senha", "Пароль", "पासवर्ड"]
LABELS += ["パスワード", "密码", "비밀번호", "كلمة المرور"]
KEYS = [
    "AKIA" + "Q7LM2XV9TB4RK8WZ",
    "ghp_" + RANDOM[:36],
    "github_pat_" + RANDOM[:22] + "_" + RANDOM,
    "glpat-" + RANDOM[:20],
    "hf_" + "qLmXvTbRkWzNcHdJfGpSyUaEoIuBeMxKqZ",
    "sk-" + "proj-" + RANDOM,
    "sk_" + "live_" + RANDOM[:24],
    "xoxb-" + "123456789012-1234567890123-" + RANDOM[:24],
    "AIza" + RANDOM[:35],
    "npm_" + RANDOM[:36],
    "eyJ" + RANDOM[:20] + ".eyJ" + RANDOM + "." + RANDOM[5:],
]


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("Write to first.last+fog@works.example.org.", "Write to [EMAIL]."),
        ("{warden, clerk}@example.org", "[EMAIL]"),
        ("連絡先はwarden@example.jpです", "連絡先は[EMAIL]です"),
        ("Ask warden@example.org about example.com.", "Ask [EMAIL] about example.com."),
        ("Ring +44 20 7946 0958, or (202) 555-0143.", "Ring [PHONE], or [PHONE]."),
        ("202–555–0143 or 020 7946 0958 or +91-98765-43210", "[PHONE] or [PHONE] or [PHONE]"),
        ("Ring +44 20 7946\n0958 or 202-555- 0143", "Ring [PHONE] or [PHONE]"),
        ("Tel: 5550143", "Tel: [PHONE]"),
        ("Téléphone : +01-202-555-0143", "Téléphone : [PHONE]"),
        ("Fax: (202) 555-0143 21161", "Fax: [PHONE] 21161"),
        ("password = hunter22; user = warden", "password = [CREDENTIAL]; user = warden"),
        ("password=Quokkabanjozephyr", "password=[CREDENTIAL]"),
        ("User: warden Password: Summercanary Then log in.", "User: warden Password: [CREDENTIAL] Then log in."),
        ("Password: summercanary", "Password: [CREDENTIAL]"),
        ("Password:\n\nSummercanary", "Password:\n\n[CREDENTIAL]"),
        ("**Wi-Fi password:** Summercanary", "**Wi-Fi password:** [CREDENTIAL]"),
        ("Mot de passe\u202f:\xa0Summercanary", "Mot de passe\u202f:\xa0[CREDENTIAL]"),
        ("Passwort: Blümchen\nПароль: солнышко.", "Passwort: [CREDENTIAL]\nПароль: [CREDENTIAL]."),
        ("密码是hunter22。", "密码是[CREDENTIAL]。"),
        ("The password for the guest network is Summercanary.", "The password for the guest network is [CREDENTIAL]."),
        ("The password is Fog4ever.", "The password is [CREDENTIAL]."),
        ("Password: Summercanary. Type Summercanary twice.", "Password: [CREDENTIAL]. Type [CREDENTIAL] twice."),
        ("export DB_PASSWORD='two words' DB_HOST=x", "export DB_PASSWORD='[CREDENTIAL]' DB_HOST=x"),
        ("<password>fog!4(ever</password>", "<password>[CREDENTIAL]</password>"),
        ("login --password hunter22 now", "login --password [CREDENTIAL] now"),
        ('"api_key": "plain words"', '"api_key": "[CREDENTIAL]"'),
        ("GITEA_TOKEN=" + "9f86d081" * 5, "GITEA_TOKEN=[CREDENTIAL]"),
        ("clientSecret: Quokkabanjo", "clientSecret: [CREDENTIAL]"),
        ("PIN: 4821", "PIN: [CREDENTIAL]"),
        ("postgres://warden:fog@db.example.org/x", "postgres://[CREDENTIAL]/x"),
        ("Authorization: Bearer abc123def456ghi789", "Authorization: Bearer [CREDENTIAL]"),
        ("-----BEGIN PRIVATE KEY-----\nabc\n-----END PRIVATE KEY----- ok", "[CREDENTIAL] ok"),
        (f"-----BEGIN RSA PRIVATE KEY-----\n{RANDOM}\n\nIt ends early.", "[CREDENTIAL]\n\nIt ends early."),
        (f"Use {RANDOM[:40]} to sign.", "Use [CREDENTIAL] to sign."),
        ("Pay with 4111 1111 1111 1111 12/29, CVV: 123.", "Pay with [CARD] 12/29, CVV: [CARD]."),
        ("5555-5555-5555-4444 or 378282246310005 or 3782 822463 10005.", "[CARD] or [CARD] or [CARD]."),
        ("4111 1111\n1111 1111 and 4111-1111- 1111-1111", "[CARD] and [CARD]"),
        ("card 411111111 1111111", "card [CARD]"),
    ],
)
def test_what_is_private_is_masked(text, masked):
    assert Mask(ALL)(text) == masked


@pytest.mark.parametrize("label", LABELS)
def test_a_password_is_known_by_its_label_in_twelve_languages(label):
    assert Mask(ALL)(f"{label}: Summercanary") == f"{label}: [CREDENTIAL]"
    assert "Summercanary" not in Mask(ALL)(f"| User | {label} | Host |\n|---|---|---|\n| ann | Summercanary | a |\n")


@pytest.mark.parametrize(
    "text",
    [
        "On 2024-03-15, 1,234,567 litres (up +12.5 from 2019-2020) reached 192.168.10.100.",
        "ISBN 978-1-60558-392-1, pages 100-200, doi 10.1145/1542476.1542528",
        "| 120 | 450 | 3000 | and 100 200 3000",
        "Password: enter it twice. The token is passed on, and recall@10 is 0.9.",
        "Password: Specifies the word. The password is incorrect. Your password is stored safely.",
        "Пароль: введите его дважды. 密码：请输入密码。パスワードは8文字以上です。",
        "Private key: The one that signs. Key: Abbreviations. The secret: patience. Pin: 12.",
        "password = getpass(); api_key = os.environ['KEY']; password=$PASSWORD; pwd = <yours>; max_token = 512",
        'eos_token = "</s>"; token = tokenizer.next(); key = "customer_number_2"; password: ********',
        "hf_hub_download_with_a_long_descriptive_name and sk-learn-is-a-library-for-learning",
        "ASIA PACIFIC OPERATIONS rose. ASIA PACIFIC 2019 fell.",
        "sha256 " + "9f86d081" * 8,
        "AbstractSingletonProxyFactoryBean2Configuration and AMCOR_2022_8K_dated-2022-07-01_Final",
        "4111 1111 1111 1112 fails the check; 0.4111111111111111 is a share; 2015 2016 2017 2018 are years",
        "1200 4111 1111 1111 1111 3300 is a row of figures; call 2019 2020 2021",
        "Follow us @fogworks.news, or meet @ noon. In fact, 3 @ 4.50 each.",
        "| Token | Count |\n|---|---|\n| internationalisation | 12 |",
        "| Field | Meaning |\n|---|---|\n| Password | The word that opens the gate. |\n| Gate | North |",
    ],
)
def test_figures_prose_and_code_are_left_alone(text):
    assert Mask(ALL)(text) == text


@pytest.mark.parametrize("key", KEYS)
@pytest.mark.parametrize("gap", [" ", "\n", "\n\n"])
def test_a_key_is_masked_wherever_its_line_ends(key, gap):
    assert Mask(ALL)(f"Use {key} for it.") == "Use [CREDENTIAL] for it."
    for at in range(key.index(key[-16]) if key.startswith("AKIA") else 11, len(key) - 5):
        masked = Mask(ALL)(f"Use {key[:at]}{gap}{key[at:]} for it.")
        assert masked.endswith(" for it.") and not any(key[n : n + 6] in masked for n in range(len(key) - 5)), masked


@pytest.mark.parametrize("gap", [" ", "\n"])
def test_an_address_is_masked_wherever_its_line_ends(gap):
    address = "hollis.marrow@mail.fogworks.example.org"
    for at in range(len("hollis."), len(address) - 2):
        assert Mask(ALL)(f"Ask {address[:at]}{gap}{address[at:]} today.") == "Ask [EMAIL] today.", at


@pytest.mark.parametrize(
    ("rows", "masked"),
    [
        (["User|Password|Role", "ann|Summercanary|clerk", "bo|fog|-", "cy|-|guest"], {"Summercanary", "fog"}),
        (["Password|Host", "Summercanary|north"], {"Summercanary"}),
        (["Accounts||", "User|Admin password|Phone", "ann|Summer canary|x"], {"Summer canary"}),
        (["Setting|Value", "Password|Summercanary", "Host|north"], {"Summercanary"}),
        (["Password|Summercanary", "Host|north"], {"Summercanary"}),
        (["Service|Token", f"git|{RANDOM[:12]} {RANDOM[12:24]}"], {f"{RANDOM[:12]} {RANDOM[12:24]}"}),
        (["Name|Phone", "ann|555 0143"], {"555 0143"}),
    ],
)
def test_a_table_loses_the_cells_that_a_label_names_and_no_others(rows, masked):
    lines = [f"| {row.replace('|', ' | ')} |" for row in rows]
    text = "\n".join([lines[0], "|---|---|", *lines[1:]])

    assert {text[start:end] for start, end, _ in Mask(ALL).spans(text)} == masked


def test_the_lines_of_a_text_file_are_masked_together():
    lines = ["| User | Password |", "|---|---|", "| ann | Summercanary |", "Password:", "Winterfinch"]

    assert list(Mask(ALL).lines(lines))[2:] == ["| ann | [CREDENTIAL] |", "Password:", "[CREDENTIAL]"]


@pytest.mark.parametrize(
    ("choices", "in_corpus", "in_training"),
    [
        (["auto"], {"credentials", "cards"}, {"credentials", "cards", "emails", "phones"}),
        (["emails"], {"emails"}, {"emails"}),
        ([], set(), set()),
    ],
)
def test_auto_keeps_contacts_for_search_alone_and_a_list_means_what_it_says(choices, in_corpus, in_training):
    text = "password=hunter22, 4111 1111 1111 1111, warden@example.org, +44 20 7946 0958"

    assert {kind for *_, kind in Mask(choices).spans(text)} == in_corpus
    assert {kind for *_, kind in Mask.for_training(choices).spans(text)} == in_training


def test_only_the_kinds_asked_for_are_masked_and_pages_still_start_where_they_do():
    pdf = pymupdf.open()
    put(pdf.new_page(), 60, 200, "Write to a.very.long.address@example.org or ring +44 20 7946 0958.")
    put(pdf.new_page(), 60, 200, "The second page.")

    document = read(pdf, mask=["emails"])

    assert document.text.startswith("Write to [EMAIL] or ring +44 20 7946 0958.")
    assert document.text[document.page_starts[1] :] == "The second page."
    assert document.masked == {"emails": 1}


_PIECES = st.sampled_from(["a", "@", "b.org", " ", "\n", "+44", "2079460958", "password=", "-", "x1Y2", "|", "ghp_"])


@given(st.lists(st.lists(_PIECES).map("".join), min_size=1, max_size=4))
def test_every_page_starts_at_its_own_text_after_masking(pages):
    pages = [f"«{number}» {page} , " for number, page in enumerate(pages)]
    starts = [sum(map(len, pages[:at])) for at in range(len(pages))]

    masked = Mask(ALL).document(Document("", "", [], len(pages), "".join(pages), starts))

    assert [masked.text[start : start + 3] for start in masked.page_starts] == [page[:3] for page in pages]
