"""Giving up on a server that has accepted a connection and then says nothing."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from tidemill.core.errors import Outage

T = TypeVar("T")


def within(seconds: float, server: str, call: Callable[[], T]) -> T:
    """Return what the call returns, or raise `Outage` and leave it behind. It must change nothing."""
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
