"""The API, through OpenAI's own client."""

import numpy as np
import openai
import pytest
from prometheus_client.parser import text_string_to_metric_families

FERRY = "When does the ferry leave?"


def test_a_chat_has_its_sources_and_usage_whole_or_streamed(served, model_server):
    whole = served.chat(FERRY, temperature=0.5, max_tokens=9, stop="END")
    chunks = list(served.chat(FERRY, stream=True, stream_options={"include_usage": True}))

    assert whole.choices[0].message.content.strip() == model_server.answer and whole.usage.total_tokens == 75
    assert whole.sources[0] == {"source": "ferry.pdf", "page": 2} and "noon" in whole.citations[0]["quote"]
    assert {"temperature": 0.5, "max_tokens": 9, "stop": ["END"]}.items() <= model_server.requests[0].items()
    assert "".join(each.choices[0].delta.content or "" for each in chunks) == whole.choices[0].message.content
    last = chunks[-1]
    assert len(chunks) > 5 and (last.sources, last.usage, last.choices[0].finish_reason) == (
        whole.sources,
        whole.usage,
        "stop",
    )
    nothing = list(served.chat("What is the hotel limit in Zurich?", stream=True))
    assert nothing[1].choices[0].delta.content.startswith("Nothing in the documents") and nothing[-1].sources == []

    families = {each.name: each for each in text_string_to_metric_families(served.get("/metrics").text)}
    answers = {
        each.labels["outcome"]: each.value for each in families["tidemill_answers"].samples if "total" in each.name
    }
    assert answers == {"supported": 2, "abstained": 1} and "ferry" not in served.get("/metrics").text


def test_a_follow_up_is_searched_and_answered_with_its_conversation(served, model_server):
    reply = served.chat("What was the net revenue of Brindle in 2022?", "6,210.", "And in 2021?")

    assert reply.sources[0]["source"] == "Brindle_2021.md" and "5,210" in model_server.last_prompt
    assert [each["role"] for each in model_server.requests[-1]["messages"]] == ["system", "user", "assistant", "user"]


def test_embeddings_reranking_and_search_name_their_models(served):
    texts = ["The boat sails at twelve.", "Clay is fired in a kiln."]
    chat, embedder, reranker = (each.id for each in served.client.models.list())

    embedded = served.client.embeddings.create(model=chat, input=[FERRY, *texts])
    reranked = served.post(
        "rerank", query="How is clay fired?", documents=[texts[0], {"text": texts[1]}], top_n=1
    ).json()
    found = served.post("search", query="net revenue", top=1, source="Tolvane*").json()

    question, boat, clay = (np.array(each.embedding) for each in embedded.data)
    assert question @ boat > question @ clay and embedded.model == embedder and embedded.usage.total_tokens > 10
    plain = served.client.embeddings.create(model=embedder, input=FERRY, encoding_format="float")
    assert np.allclose(plain.data[0].embedding, question)
    (best,) = reranked["results"]
    assert (best["index"], reranked["model"]) == (1, reranker) and 0.5 < best["relevance_score"] <= 1
    assert [each["source"] for each in found["sources"]] == ["Tolvane_2022.md"]
    with pytest.raises(openai.NotFoundError, match="vectors differ"):
        served.client.embeddings.create(model="nvfp4_checkpoint-v7", input=FERRY)


def test_errors_come_in_openais_form(served, model_server):
    with pytest.raises(openai.NotFoundError, match="only chat model"):
        served.client.chat.completions.create(model="gpt", messages=[{"role": "user", "content": FERRY}])
    with pytest.raises(openai.BadRequestError, match="must be the user's question"):
        served.chat(FERRY, "At noon.")
    with pytest.raises(openai.BadRequestError, match="temperature"):
        served.chat(FERRY, temperature=9)
    statuses = [
        served.post("search", query=" ").status_code,
        served.post("search", query=FERRY, source="nothing*").status_code,
        served.post("search", query="why " * 600).status_code,
        served.post("embeddings", input=["a"] * 257).status_code,
        served.post("rerank", query="a", documents=["a" * 2**20]).status_code,
        served.post("search", query="ferry \ud800").status_code,
    ]
    assert statuses[:5] == [400, 400, 413, 413, 413] and statuses[5] in (200, 400)
    assert served.get("/v1/nothing").json()["error"]["type"] == "invalid_request_error"

    model_server.http.stop()
    with pytest.raises(openai.InternalServerError, match="cannot be reached"):
        served.chat(FERRY)
    with pytest.raises(openai.APIError, match="cannot be reached"):
        list(served.chat(FERRY, stream=True))
