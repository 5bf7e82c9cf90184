"""Keeping the model libraries' chatter off the terminal."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

_LIBRARIES = ("coremltools", "gliner2", "transformers")


@contextmanager
def quietly() -> Iterator[None]:
    """Silence the output and the warnings of coremltools, GLiNER2 and transformers inside the `with` block."""
    loggers = {logger: logger.level for logger in map(logging.getLogger, _LIBRARIES)}
    with warnings.catch_warnings(action="ignore"), redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
        try:
            for logger in loggers:
                logger.setLevel(logging.CRITICAL)
            yield
        finally:
            for logger, level in loggers.items():
                logger.setLevel(level)
