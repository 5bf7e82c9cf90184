"""The report, read in a browser as its reader would."""

import os
import shutil
from dataclasses import replace

import pytest

from tests.support.pdfs import prose, write_pdf
from tests.support.project import Project
from tidemill.core.build import Outcome
from tidemill.core.views import Chart, table
from tidemill.engine.registry import PRODUCTS
from tidemill.report.page import render
from tidemill.report.plots import BOTTOM, LEFT, RIGHT, TOP, plot

KEY = "qlora_adapter"
MARKUP = "\"'><img src=x onerror=alert(1)><script>alert(2)<\\script>{{7*7}}&amp;"


@pytest.fixture
def read(browser, tmp_path):
    """Opens a project's report, and fails if the page asks for anything or says anything."""

    def read(project, **options):
        loaded, file = project.load(), tmp_path / "report.html"
        file.write_text(render(loaded)[0], encoding="utf-8")
        # Without its security policy, so that it is the escaping that is tested.
        page, events = browser.new_page(bypass_csp=True, **options), []
        for event in ("request", "console", "pageerror"):
            page.on(event, lambda each: events.append(getattr(each, "url", each)))
        page.on("dialog", lambda dialog: (events.append(dialog.message), dialog.dismiss()))
        page.goto(file.as_uri())
        assert events == [file.as_uri()]
        return page

    return read


def rows(page, title, section="adapter"):
    found = page.locator(f"#{section} details", has=page.locator("summary", has_text=title)).first
    return [[cell.strip() for cell in row.locator("td").all_text_contents()] for row in found.locator("tbody tr").all()]


@pytest.mark.slow
def test_the_verdict_and_its_proof_follow_a_product_through_its_releases(adapter_project, read):
    project = adapter_project.configure(answering={"measured_answers": 0})  # random weights would get none right

    def standing():
        page = read(project)
        return page, page.inner_text("h1"), page.inner_text(".overview .badge")

    assert standing()[1:] == ("Nothing has been built yet", "Not built")
    project.materialize()
    project.configure(automation={"approval": ["adapter"]}, adapter={"max_steps": 16}).materialize()
    page, verdict, state = standing()
    assert (verdict.startswith("Ready to ship"), state) == (True, "Awaits approval")
    assert page.inner_text(".overview code") == f"tidemill approve {KEY}"
    first = project.ledger(KEY).releases[0].metrics
    ours = project.artifact(f"{KEY}_evaluation").metrics
    row = next(row for row in rows(page, "Against the baseline and the last release") if row[0] == "validation loss")
    wanted = [ours["validation_loss"], ours["base_validation_loss"], first["validation_loss"]]
    assert [float(row[at]) for at in (1, 2, 4)] == pytest.approx(wanted, rel=1e-3)

    project.configure(automation={"approval": []}).materialize()
    page, _, state = standing()
    assert state == "Released v2"
    assert page.locator("h3 + .pictures figure", has_text="Validation loss").locator("circle").count() == 4
    assert page.locator("figure", has_text="Loss curve").locator("polyline").count() == 2

    project.materialize(adapter={"learning_rate": 5.0})
    page, verdict, state = standing()
    assert (verdict, state) == ("Do not ship the new adapter", "Refused")
    assert "v2 stays current" in page.inner_text(".overview")
    refused, released = rows(page, "Gates of the candidate")[0], rows(page, "Gates of v2, when it was released")[0]
    assert (refused[:2], refused[3], released[0]) == (["failed", "beats_base_model"], "0.01", "passed")
    assert float(refused[4]) == float(released[2]) > 0.01

    project.materialize()
    (project.folder / "pdfs/doc-0.pdf").unlink()
    project.materialize("*search_index")
    page, verdict, state = standing()
    assert (verdict, state) == ("Not ready to ship", "Out of date")
    assert "Measured before search_index changed" in page.inner_text("#answering")
    project.load().releaser(KEY, None).roll_back()
    shutil.rmtree(project.load().home / "artifacts")  # as after restoring releases/ alone
    page, _, state = standing()
    assert (state, rows(page, "Gates of v1")[0][0]) == ("Rolled back", "passed")


def hostile_views(settings, work):
    chart = Chart(x=MARKUP, y="</svg>" + MARKUP, series={MARKUP: [(0, 1), (1, 2)]})
    return Outcome({"summary": MARKUP, MARKUP: 1}, views={"new_table": table([{MARKUP: MARKUP}]), "new_chart": chart})


@pytest.mark.slow
def test_hostile_names_and_text_stay_text_and_a_new_evaluation_shows_by_itself(
    adapter_project, read, tmp_path, monkeypatch
):
    declared = PRODUCTS["adapter"].steps(adapter_project.load().settings)
    further = replace(declared.evaluations[0], key="further", function=f"{__name__}:hostile_views")
    declared = replace(declared, evaluations=[*declared.evaluations, further])
    monkeypatch.setitem(PRODUCTS, "adapter", replace(PRODUCTS["adapter"], steps=lambda _: declared))
    project = Project(tmp_path / f"<title>{MARKUP}").configure(**adapter_project.settings)
    pdfs = adapter_project.folder / "pdfs"
    names = [f"{MARKUP}.pdf", "invoice\u202efdp.exe\x1b[2J.pdf", "w" * 240 + ".pdf", os.fsdecode(b"caf\xe9.pdf")]
    for name in names:
        (pdfs / name).write_text("no PDF")
    write_pdf(pdfs / "<b>bold.pdf", f"</td></table><script>alert(3)</script> {prose(9)}")
    project.configure(
        documents={"source": pdfs, "max_lost_share": 1}, adapter={"prompts": ["</style><iframe src=//x>"]}
    )
    project.materialize(f"*{KEY}_release")

    page = read(project, viewport={"width": 400, "height": 800}, color_scheme="dark")

    assert page.locator("script, img, iframe, b, [onerror]").count() == 0
    assert page.title().startswith(f"<title>{MARKUP}")
    rejected = {row[0] for row in rows(page, "Rejected files", "documents")}
    assert rejected == {names[0], r"invoice\u202efdp.exe\x1b[2J.pdf", names[2], r"caf\xe9.pdf"}
    assert "<script>alert(3)</script>" in page.inner_text("#documents")
    assert rows(page, "Answers before and after")[0][0] == "</style><iframe src=//x>"
    assert rows(page, "New table") == [[MARKUP]]
    assert page.locator("figure", has_text="New chart").locator("li").inner_text() == MARKUP
    assert page.evaluate("document.documentElement.scrollWidth") <= 400

    def paper():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    assert paper() != "rgb(255, 255, 255)"
    page.emulate_media(media="print")
    assert paper() == "rgb(255, 255, 255)"


def test_the_command_writes_the_page_and_refuses_a_folder(project):
    done = project.cli("report")

    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "Nothing has been built yet.")
    assert (project.folder / "report.html").read_text().startswith("<!doctype html>")
    assert project.cli("report", "--output", ".").returncode == 2


@pytest.mark.parametrize(
    "points", [[(0, 0)], [(3, -2.5), (3, -2.5)], [(1, 1e-9), (2, 1e12)], [(0.5, 1), (1, float("inf")), (2, 1)]]
)
def test_every_finite_point_lies_inside_its_picture(points):
    (series,) = plot("", Chart(x="", y="", series={"a": points, "b": []})).series

    assert series.points and all(LEFT <= x <= RIGHT and TOP <= y <= BOTTOM for x, y, _ in series.points)


def test_a_long_curve_is_thinned_but_keeps_its_spike():
    points = [(step, 9 if step == 4321 else 1) for step in range(50_000)]

    (series,) = plot("", Chart(x="", y="", series={"loss": points})).series

    assert len(series.points) <= 800 and "4,321, 9" in [values for *_, values in series.points]


def test_a_figure_that_was_not_finite_is_left_out_of_the_comparison():
    metrics = {"bytes": 25e6, "size_ratio": 0.25, "ndcg": 0.4, "fp32_ndcg": 0.5, "speedup": 3.0}
    pairs = PRODUCTS["reranker"].baseline.pairs

    assert pairs(metrics) == {"ndcg": (0.4, 0.5), "relative speed": (3, 1), "size in MB": (25, 100)}
    assert pairs(metrics | {"ndcg": None}) == {"relative speed": (3, 1)}


def test_no_table_is_cut_off_on_a_phone_and_no_link_leads_nowhere(mill, read):
    assert read(mill.project).locator("a").count() == 0
    mill.project.materialize(tokenizer={"max_tokens_per_word": 1})

    page = read(mill.project, viewport={"width": 390, "height": 800})

    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert max(page.locator("td:visible").evaluate_all("all => all.map(e => e.getBoundingClientRect().right)")) <= 390
    assert all(page.locator(link.get_attribute("href")).count() for link in page.locator("a").all())
