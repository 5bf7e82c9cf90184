"""Loading a model's folder with transformers, with errors that name the setting and the remedy."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tidemill.core.errors import TidemillError, first_line
from tidemill.core.execution.memory import exhausted_memory


@contextmanager
def loading_errors(what: str, folder: Path, opt_in: str = "") -> Iterator[None]:
    """Turn any error from loading a model's folder into one that names the model and the cause.

    `opt_in` is the setting that allows the model's own code, if there is one.
    """
    try:
        yield
    except TidemillError:
        raise
    except Exception as error:  # damaged files raise whatever their reader likes
        if exhausted_memory(error):
            raise
        if "trust_remote_code" in str(error):
            raise remote_code_error(what, opt_in) from error
        raise TidemillError(
            f"{what} cannot be loaded: {first_line(error).replace(str(folder), 'its folder')}"
        ) from error


def remote_code_error(what: str, opt_in: str) -> TidemillError:
    """Return the error for a model that needs Python code of its own, which the user has not allowed."""
    remedy = f"If you trust it, set {opt_in}." if opt_in else "Name one that transformers knows."
    return TidemillError(f"{what} comes with Python code of its own. {remedy}")


def load_tokenizer(what: str, folder: Path, trust_remote_code: bool = False, opt_in: str = "") -> Any:
    """Return the fast tokenizer in a model's folder. `what` names the model in errors."""
    from transformers import AutoTokenizer

    with loading_errors(what, folder, opt_in):
        return require_usable(what, AutoTokenizer.from_pretrained(folder, trust_remote_code=trust_remote_code))


def require_usable(what: str, tokenizer: Any) -> Any:
    """Return the tokenizer, or raise an error if it is not a fast one with a real vocabulary."""
    # Given only config.json, transformers makes a tokenizer of nothing but special tokens.
    if not tokenizer.is_fast or len(tokenizer) <= len(tokenizer.all_special_ids):
        raise TidemillError(f"{what} has no tokenizer.json. Save one there with AutoTokenizer.")
    return tokenizer


def load_with_head(what: str, folder: Path, remedy: str, trust_remote_code: bool = False, **options: Any) -> Any:
    """Load a sequence classifier in float32, and refuse one whose head transformers would fill at random."""
    import torch
    from transformers import AutoModelForSequenceClassification

    with loading_errors(what, folder):
        model, report = AutoModelForSequenceClassification.from_pretrained(
            folder, dtype=torch.float32, trust_remote_code=trust_remote_code, output_loading_info=True, **options
        )
    if missing := report["missing_keys"]:
        raise TidemillError(f"{what} has no weights for {min(missing)}, so its scores would be random. {remedy}")
    return model.eval()
