"""Giving up on a server that has accepted a connection and then says nothing."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from tidemill.core.errors import Outage

T = TypeVar("T")


def call_with_timeout(seconds: float, server: str, call: Callable[[], T]) -> T:
    """Return what `call` returns, or raise `Outage` after `seconds`. A late call goes on in the background."""
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(call())
        except BaseException as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()  # a pool would wait for it at exit
    try:
        return result.result(seconds)
    except TimeoutError:
        raise Outage(f"{server} has not answered within {seconds:g} s.") from None
