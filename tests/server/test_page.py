"""The page, in Chromium."""

import json

from playwright.sync_api import expect

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


def test_by_keyboard_on_a_phone_one_asks_opens_the_citation_and_corrects_the_answer(
    serve, office, model_server, browser, tidemill
):
    model_server.answer = f"The ferry leaves at noon. {MARKUP}"
    served = serve(office, key="team-key")
    page, complaints, addresses = browser.new_page(viewport={"width": 390, "height": 800}), [], []
    page.on("dialog", complaints.append)
    page.on("pageerror", complaints.append)
    page.on("request", lambda request: addresses.append(request.url))
    expect.set_options(timeout=60_000)

    page.goto(served.url)
    expect(page.get_by_label("This server needs its key")).to_be_focused()
    page.keyboard.type("team-key\n")
    expect(page.locator("#status")).to_have_text("6 documents")
    page.keyboard.type("When does the ferry leave?\n")
    citation = page.get_by_role("button", name="ferry.pdf, page 2")
    citation.press("Enter")

    expect(page.locator("#viewer img")).to_be_visible()
    page.keyboard.press("Escape")
    expect(citation).to_be_focused()
    expect(page.locator(".answer")).to_have_text(model_server.answer)
    expect(page.locator(".stack")).to_contain_text("all-MiniLM-L6-v2")

    page.get_by_text("This was wrong, the answer is here").press("Enter")
    page.get_by_label("The right answer").fill("at dusk")
    page.get_by_label("Document", exact=True).fill("ferry.pdf")
    page.get_by_label("Page", exact=True).fill("2")
    page.keyboard.press("Enter")
    expect(page.locator("output")).to_contain_text("Saved")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390

    model_server.answer = "It was 6,210."
    page.get_by_role("button", name="New conversation").click()
    page.get_by_label("Only in").fill("Brindle_2022.md")
    page.get_by_label("Question", exact=True).fill("What was the net revenue?")
    page.keyboard.press("Enter")
    page.get_by_role("button", name="Brindle_2022.md, section").click()
    expect(page.locator("#viewer mark")).to_have_text("| Net revenue | 6,210 | 4,100 |")

    assert not complaints and all(each.startswith((served.url, "data:")) for each in addresses)
    (miss,) = json.loads(tidemill("evaluate", "--json")[1])["misses"]
    assert (miss["question"], miss["expected"], miss["evidence"]) == (
        "When does the ferry leave?",
        "at dusk",
        "ferry.pdf, page 2",
    )
    assert "qlora_adapter_questions" in tidemill("plan", "adapter")[1]
