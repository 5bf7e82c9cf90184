"""A stand-in for an OpenAI-compatible server, which knows the sentences of `prose` and fails on request."""

import json
import re
import threading
import time
from collections import deque

import pytest

from tests.support.stand_ins import Handler, LocalServer

_SENTENCE = re.compile(r"The (\w+ \w+) (\w+)s the (\w+ \w+) near the (\w+ \w+)\.")


def reply_to(request):
    """What a good teacher would say."""
    if asked := re.fullmatch(r"Ask this in \d+ other ways: What does the (.*) near the (.*)\?", request):
        doing, place = asked.groups()
        return (
            f"1. Near the {place}, what does the {doing}?\n2. Which thing does the {doing} near the {place}?\n"
            f"3. What, near the {place}, does the {doing}?\n4. By the {place}, the {doing}s what?"
        )
    facts = _SENTENCE.findall(request)
    if "quiz questions" in request:
        return "\n".join(f"Q: What does the {a} {verb} near the {c}?\nA: the {b}" for a, verb, b, c in facts)
    said = [f"Near the {c}, the {a} {verb}s the {b}." for a, verb, b, c in facts]
    return "Here it is:\n" + " ".join(said[:1] if "Summarise" in request else said)


def completion(text, finish_reason="stop"):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    return 200, {}, json.dumps({"choices": [choice], "usage": {"total_tokens": 100}})


class _Handler(Handler):
    def do_GET(self):
        listing = json.dumps({"data": [{"id": name} for name in self.server.models]})
        self._send((200, {}, listing) if self.path == "/v1/models" else (404, {}, ""))

    def do_POST(self):
        body = json.loads(self.read_body())
        self.server.keys.add(self.headers["Authorization"])
        self._send(self.server._answer(body) if self.path == "/v1/chat/completions" else (404, {}, ""))

    def _send(self, response):
        if response:
            status, headers, body = response
            self.send_head(status, [*headers.items(), ("Content-Length", len(body.encode()))])
            self.wfile.write(body.encode())


class StandInTeacher(LocalServer):
    def __init__(self):
        self.models = ["stand-in"]
        self.requests, self.answered, self.times, self.keys = [], [], [], set()
        self.faults = deque()
        """Status, headers and body for the next requests; `None` drops the connection."""
        self.respond = lambda request: completion(reply_to(request))
        self.most_at_once = self._now = 0
        self._lock = threading.Lock()
        super().__init__(_Handler)
        self.url += "/v1"

    def _answer(self, body):
        request = body["messages"][-1]["content"]
        with self._lock:
            self.requests.append(request)
            self.times.append(time.monotonic())
            if self.faults:
                return self.faults.popleft()
            self._now += 1
            self.most_at_once = max(self.most_at_once, self._now)
        time.sleep(0.005)
        response = self.respond(request)
        with self._lock:
            self._now -= 1
            if response and response[0] == 200:
                self.answered.append((request, body["seed"]))
        return response


@pytest.fixture
def teacher(monkeypatch):
    monkeypatch.setattr("tidemill.data.instructions.teaching.server._FIRST_WAIT", 0.01)
    with StandInTeacher() as server:
        yield server


@pytest.fixture
def taught_project(adapter_project, teacher):
    mix = {"continuation": 1, "qa": 6, "restatement": 1, "summary": 1, "grounded": 1}
    return adapter_project.configure(
        instructions={
            "teacher": teacher.url,
            "mix": mix,
            "wordings": 3,
            "held_back_facts": 1,
            "teacher_concurrency": 4,
            "questions": 100,
        }
    )
