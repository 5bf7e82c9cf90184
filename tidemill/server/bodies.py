"""The bodies of requests, with their limits. A field that OpenAI has and this server lacks is ignored."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field

from tidemill.answering.settings import LONGEST_QUESTION, MOST_PAGES
from tidemill.server.client import CHAT_MODEL

MOST_TEXTS, LONGEST_TEXT, LONGEST_ANSWER = 256, 32_000, 4096


def _listed(value: Any) -> Any:
    return [] if value in (None, "") else [value] if isinstance(value, str) else value


def _text_of(value: Any) -> Any:
    """Return the text of OpenAI's list of parts, or of Cohere's `{"text": …}`."""
    parts = value if isinstance(value, list) else [value]
    if all(isinstance(each, dict) and isinstance(each.get("text"), str) for each in parts):
        return "\n".join(each["text"] for each in parts)
    return "" if value is None else value


def _unset_below_zero(value: Any) -> Any:
    """Return None for the -1 by which llama.cpp's front ends mean the default."""
    return None if isinstance(value, int | float) and value < 0 else value


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text.strip()


Text = Annotated[str, Field(max_length=LONGEST_TEXT), BeforeValidator(_text_of)]
Question = Annotated[str, Field(max_length=LONGEST_QUESTION), AfterValidator(_not_blank)]
Globs = Annotated[list[Annotated[str, Field(max_length=1024)]], Field(max_length=100), BeforeValidator(_listed)]


class Message(BaseModel):
    """One turn of a conversation."""

    role: Literal["system", "developer", "user", "assistant"]
    content: Text = ""


class ChatBody(BaseModel):
    """OpenAI's request for a chat completion, with `source` to search only some documents."""

    model: str = CHAT_MODEL
    messages: list[Message] = Field(min_length=1, max_length=MOST_TEXTS)
    stream: bool | None = False
    max_tokens: Annotated[Annotated[int, Field(ge=0)] | None, BeforeValidator(_unset_below_zero)] = None
    max_completion_tokens: int | None = Field(None, ge=1)
    temperature: float | None = Field(None, ge=0, le=2)
    top_p: float | None = Field(None, ge=0, le=1)
    seed: Annotated[Annotated[int, Field(ge=0, lt=2**63)] | None, BeforeValidator(_unset_below_zero)] = None
    stop: Annotated[
        list[Annotated[str, Field(min_length=1, max_length=256)]], Field(max_length=4), BeforeValidator(_listed)
    ] = []
    n: Literal[1] | None = 1
    source: Globs = []


class SearchBody(BaseModel):
    """A question, how many pages are wanted, and globs of the documents to search."""

    query: Question
    top: int = Field(5, ge=1, le=MOST_PAGES)
    source: Globs = []


class EmbeddingsBody(BaseModel):
    """OpenAI's request for embeddings, with `input_type` for models that embed questions differently."""

    input: Annotated[list[Text], Field(min_length=1, max_length=MOST_TEXTS), BeforeValidator(_listed)]
    model: str = ""
    encoding_format: Literal["float", "base64"] | None = "float"
    dimensions: int | None = None
    input_type: Literal["query", "document"] = "document"


class RerankBody(BaseModel):
    """vLLM's and Cohere's request for reranking."""

    query: Question
    documents: list[Text] = Field(min_length=1, max_length=MOST_TEXTS)
    top_n: int | None = Field(None, ge=0)


class PageBody(BaseModel):
    """A page of a document, and the words to mark on it."""

    document: str
    page: int
    passage: Text = ""
    quote: Text = ""


class CorrectionBody(BaseModel):
    """A question with its right answer, or the place of that answer, or word that the documents have none."""

    question: Question
    answer: str = Field("", max_length=LONGEST_QUESTION)
    source: str = ""
    page: int | None = Field(None, ge=1, le=99_999)
    answerable: bool = True
