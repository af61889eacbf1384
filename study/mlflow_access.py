"""How to reach an MLflow, and to speak of it without giving away a password."""

import logging
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote, unquote

# MLflow would retry a dead server for minutes. We try again later instead.
IMPATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "15"}


def quiet_mlflow() -> Any:
    """Import MLflow, which takes seconds, and keep it from printing."""
    for name, value in IMPATIENCE.items():
        os.environ.setdefault(name, value)
    os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"  # It has the password in it.
    import mlflow

    logging.getLogger("mlflow").setLevel(logging.CRITICAL)  # Its messages can quote a password.
    logging.getLogger("alembic").setLevel(logging.CRITICAL)
    return mlflow


def every_run(client: Any, experiment_id: str) -> Iterator[Any]:
    token = None
    while True:
        page = client.search_runs([experiment_id], max_results=500, page_token=token)
        yield from page
        token = page.token
        if not token:
            return


def shown(uri: str) -> str:
    """Return an address without its user, password and query, any of which may be a token."""
    scheme, separator, rest = uri.partition("://")
    if scheme.startswith("sqlite") or not separator:
        return re.split("[?#]", uri)[0]
    place = re.split("[?#]", _split_credentials(rest)[1])[0]
    return f"{scheme}://{place}"


def in_brief(error: Exception, uri: str) -> str:
    """Describe an error without the credentials, in whichever spelling a library quoted them."""
    text = f"{type(error).__name__}: {error}"
    credentials, place = _split_credentials(uri.partition("://")[2])
    secrets = [
        *credentials.split(":", 1),
        *re.findall(r"[?&#](?:[^=&#]*=)?([^&#]*)", place),
        os.environ.get("MLFLOW_TRACKING_PASSWORD", ""),
        os.environ.get("MLFLOW_TRACKING_TOKEN", ""),
    ]
    for secret in sorted(filter(None, secrets), key=len, reverse=True):
        for spelling in (secret, unquote(secret), quote(unquote(secret), safe="")):
            text = text.replace(spelling, "***")
    return text.splitlines()[0][:200]


def _split_credentials(address: str) -> tuple[str, str]:
    """Split at the last `@` before a query. People paste passwords that hold any character."""
    before_query = re.split(r"\?\w+=", address)[0]
    credentials = before_query.rpartition("@")[0]
    return credentials, address.removeprefix(f"{credentials}@")
