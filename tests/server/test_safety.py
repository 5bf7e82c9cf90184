"""Who may ask, how much, and what they can be shown."""

import json
import signal
from concurrent.futures import ThreadPoolExecutor

import openai
import pytest
import requests

from tests.support.servers import wait_until

FERRY = "When does the ferry leave?"


def test_any_address_but_loopback_needs_a_key(project, tidemill):
    status, _, err = tidemill("serve", "--host", "0.0.0.0")

    assert status == 2 and "TIDEMILL_API_KEY" in err


def test_with_a_key_the_api_needs_it_and_health_does_not(serve, office):
    served = serve(office, key="the-right-key")

    assert served.chat(FERRY).sources
    with pytest.raises(openai.AuthenticationError):
        served.client.with_options(api_key="the-wrong-key").models.list()
    assert [served.get(path).status_code for path in ("/v1/documents", "/health", "/")] == [401, 200, 200]
    assert "pdf" not in served.get("/health").text


def test_without_a_key_another_site_gets_nothing(served):
    rebound = served.get("/v1/documents", headers={"Host": "other.example"})
    crossed = served.post("corrections", {"Origin": "http://other.example"}, question=FERRY, answer="never")

    assert (rebound.status_code, crossed.status_code) == (403, 403)
    assert "access-control-allow-origin" not in served.get("/v1/documents").headers


def test_past_the_queue_the_answer_is_429_and_a_client_that_goes_stops_its_answer(serve, office, model_server):
    served = serve(office.configure(answering={"concurrency": 1}))
    model_server.answer, model_server.pause = "word " * 10_000, 0.01
    stream = served.chat(FERRY, stream=True)

    with ThreadPoolExecutor(2) as threads:
        waiting = [threads.submit(served.post, "search", query=FERRY) for _ in range(2)]
        wait_until(lambda: "tidemill_requests_admitted 3.0" in served.get("/metrics").text, "the queue")
        refused = served.post("search", query=FERRY)
        stream.close()

    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")
    assert [each.result().status_code for each in waiting] == [200, 200] and model_server.broken_off.wait(30)
    model_server.broken_off.clear()
    with pytest.raises(openai.APITimeoutError):
        served.chat(FERRY, timeout=3)
    assert model_server.broken_off.wait(30)


def test_only_pages_of_the_corpus_are_shown_and_never_as_a_picture_of_what_was_masked(served, office):
    def page(question):
        best = served.post("search", query=question).json()["passages"][0]
        return {"document": best["document"], "page": best["page"], "passage": best["text"]}

    ferry, router = page(FERRY), served.post("page", **page("Where is the router?")).json()

    marked, unmarked = (served.post("page", **ferry | more).json() for more in ({}, {"passage": ""}))
    assert marked["picture"].startswith("data:image/png") and marked["picture"] != unmarked["picture"]
    assert router["picture"] is None and "[CREDENTIAL]" in router["text"] and "Quokka" not in json.dumps(router)
    for wrong in ({"document": "../tidemill.toml"}, {"page": 3}, {"page": -1}):
        assert served.post("page", **ferry | wrong).status_code == 404
    (office.folder / "pdfs/ferry.pdf").unlink()
    assert served.post("page", **ferry).status_code == 404


def test_the_command_serves_ask_and_search_logs_no_question_and_ends_cleanly(office, ask, tidemill):
    alone = ask(FERRY)
    server = office.start("tidemill", "serve", "--port", 0)
    try:
        url = server.stdout.readline().split()[-1]
        wait_until(lambda: requests.get(f"{url}/health", timeout=60).ok, "the server")

        assert ask(FERRY) == alone and "[1] ferry.pdf, page 2" in tidemill("search", FERRY)[1]
        counted = requests.get(f"{url}/metrics", timeout=60).text
        assert all(f'route="/v1/{route}",status="200"}} 1.0' in counted for route in ("search", "chat/completions"))
        (office.folder / "pdfs/ferry.pdf").unlink()
        assert "ferry.pdf" not in str(ask(FERRY))
        office.configure(answering={"passages": 1})
        assert len(ask("What was the net revenue?")["passages"]) == 1
    finally:
        server.send_signal(signal.SIGTERM)
        _, log = server.communicate(timeout=60)

    assert "ferry" not in log and "Traceback" not in log and not list(office.load().home.glob("servers/*"))
