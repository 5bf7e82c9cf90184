import re

import pytest

from tests.support.project import ROOT
from tidemill.cli.reference import reference
from tidemill.engine.project import load_project

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


def test_the_settings_page_matches_the_declarations():
    assert (ROOT / "docs/settings.md").read_text().strip() == reference().strip(), "run `make docs`"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_example_settings_are_valid(page, tmp_path):
    text = page.read_text()

    assert [link for link in re.findall(r"\]\((?!http|#)([^)#]+)", text) if not (page.parent / link).exists()] == []
    for example in re.findall(r"(?s)```toml\n(.*?)```", text):
        (tmp_path / "tidemill.toml").write_text(example)
        load_project(file=tmp_path / "tidemill.toml")
