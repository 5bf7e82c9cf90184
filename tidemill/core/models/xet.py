"""Transfers that survive a failure of Xet, the Hub's faster protocol for large files."""

import logging
import traceback
from collections.abc import Callable
from typing import TypeVar

log = logging.getLogger(__name__)
T = TypeVar("T")


def falling_back_to_http(transfer: Callable[[], T]) -> T:
    """Run a download or an upload, and if it fails within Xet, run it once more over plain HTTP.

    The Hub's client takes Xet whenever that is installed, though a mirror may lack it and a firewall may keep its
    servers out of reach. Files that have arrived are not sent again.
    """
    from huggingface_hub import constants

    try:
        return transfer()
    except Exception as error:
        if constants.HF_HUB_DISABLE_XET or not _raised_within_xet(error):
            raise
        # The error's text is not logged, since it may hold a signed URL.
        log.warning("A transfer by Xet failed (%s). Going on over plain HTTP.", type(error).__name__)
    constants.HF_HUB_DISABLE_XET = True
    try:
        return transfer()
    finally:
        constants.HF_HUB_DISABLE_XET = False


def _raised_within_xet(error: BaseException | None) -> bool:
    """Return whether the error passed through the client's Xet functions, as Xet has no error class of its own."""
    if error is None:
        return False
    functions = {frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__)}
    return bool(functions & {"xet_get", "_upload_xet_files"}) or _raised_within_xet(error.__cause__)
