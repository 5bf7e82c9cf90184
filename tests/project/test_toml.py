import pytest

from tidemill.core.errors import UsageError
from tidemill.core.settings.toml import parse_toml


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('preset =\xa0"laptop"\n', "a no-break space"),
        ("preset = “laptop”\n", "a left double quotation mark"),
        ('source = "C:\\Users\\pdfs"\n', "single quotes"),
        ('source = "D:\\pdfs"\n', "single quotes"),
        ("packing = True\n", "lower case"),
        ("```toml\n", "Markdown fence"),
        (f"seed = {'1' * 5000}\n", "number that is too long"),
        (f"a = {'[' * 64}{']' * 64}\n", "limit of 64 levels"),
    ],
    ids=lambda text: text[:24],
)
def test_what_people_mistype_is_named(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_toml("tidemill.toml", text)


def test_the_deepest_nesting_allowed_is_read():
    assert parse_toml("tidemill.toml", f"a = {'[' * 63}{']' * 63}\n")
