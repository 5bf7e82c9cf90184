"""Errors in the form that OpenAI's clients understand."""

from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse

from tidemill.core.errors import TidemillError, UsageError
from tidemill.core.redaction import redact

_TYPES = {401: "authentication_error", 403: "permission_error", 429: "rate_limit_error"}
_TOO_LONG = ("string_too_long", "too_long")


class ApiError(Exception):
    """A request that gets an error status, with a code for programs and a sentence for people."""

    def __init__(self, status: int, code: str, message: str, param: str | None = None) -> None:
        super().__init__(message)
        self.status, self.code, self.param = status, code, param

    @classmethod
    def of(cls, error: Exception) -> "ApiError":
        """Return any exception as an error of the API. An unforeseen one tells the client nothing of itself."""
        if isinstance(error, ApiError):
            return error
        if isinstance(error, RequestValidationError):
            first = error.errors()[0]
            param = ".".join(str(each) for each in first["loc"][1:2] if isinstance(each, str)) or None
            if any(each["type"] in _TOO_LONG for each in error.errors()):
                first = next(each for each in error.errors() if each["type"] in _TOO_LONG)
                return cls(413, "request_too_large", f"{param}: {first['msg']}.", param)
            text = f"{param}: {first['msg']}." if param else "Send a JSON object, as `Content-Type: application/json`."
            return cls(400, "invalid_request", text, param)
        if isinstance(error, HTTPException):
            return cls(error.status_code, "invalid_request", f"{error.detail}.")
        if isinstance(error, UsageError):
            return cls(400, "invalid_request", str(error))
        if isinstance(error, TidemillError):
            return cls(503, "unavailable", str(error))
        return cls(500, "internal_error", "The server failed. Its log has the cause.")

    def body(self) -> dict[str, Any]:
        kind = _TYPES.get(self.status, "invalid_request_error" if self.status < 500 else "server_error")
        return {"error": {"message": redact(str(self)), "type": kind, "param": self.param, "code": self.code}}

    def response(self) -> JSONResponse:
        headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "1"}, 503: {"Retry-After": "5"}}
        return JSONResponse(self.body(), self.status, headers.get(self.status))


def handle_errors(app: FastAPI) -> None:
    """Have the app answer every error in OpenAI's form."""

    def respond(_: Request, error: Exception) -> JSONResponse:
        return ApiError.of(error).response()

    for kind in (ApiError, RequestValidationError, HTTPException, TidemillError, Exception):
        app.add_exception_handler(kind, respond)
