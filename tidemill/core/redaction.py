"""Keeps the environment's secrets out of whatever is logged, stored or posted."""

import os
import re
from urllib.parse import quote

_SECRET_NAME = re.compile(r"(TOKEN|PASSWORDS?|SECRET|SECRET_ACCESS_KEY|API_KEY|WEBHOOK_URL)$")
_URL_CREDENTIALS = re.compile(r"(?<=://)[^/\s@]+@")
_URL_SIGNATURE = re.compile(r"(?i)\b((?:x-amz-(?:signature|credential|security-token)|token)=)[^&\s'\"]+")
_SHORTEST = 6  # hiding a shorter value would garble ordinary words and numbers


def is_secret(variable: str) -> bool:
    """Return whether the name of an environment variable marks it as a secret, as in HF_TOKEN."""
    return bool(_SECRET_NAME.search(variable))


def redact(text: str) -> str:
    """Return the text with every secret of the environment, and any credentials in a URL, replaced by stars."""
    secrets = {
        form
        for name, value in os.environ.items()
        if is_secret(name)
        for line in value.splitlines()
        for form in (line.strip(), quote(line.strip(), safe=""))
        if len(form) >= _SHORTEST
    }
    for secret in sorted(secrets, key=len, reverse=True):
        text = text.replace(secret, "***")
    return _URL_SIGNATURE.sub(r"\1***", _URL_CREDENTIALS.sub("***@", text))
