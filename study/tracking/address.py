"""Where a study's MLflow is, and how to speak of it without giving away a password."""

import os
import re
import shlex
from pathlib import Path
from urllib.parse import quote, unquote

from study.record.folder import StudyFolder

# MLflow would retry a dead server for minutes. We try again later instead.
IMPATIENCE = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "15"}


def tracking_uri(folder: StudyFolder) -> str:
    database = studies_folder(folder) / "mlflow.db"
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{quote(str(database), '/ ')}"


def studies_folder(folder: StudyFolder) -> Path:
    """Return the folder that holds a study. A linked study shares that of the one that it is in."""
    parent = folder.path.resolve().parent
    return parent.parent if StudyFolder(parent).exists else parent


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


def for_a_shell(uri: str) -> str:
    return (
        shlex.quote(uri)
        if uri.startswith("sqlite") and shown(uri) == uri
        else '"$MLFLOW_TRACKING_URI"'
    )


def why_behind(error: Exception, uri: str) -> str:
    """Say that MLflow could not be brought up to date, and what will do it."""
    remedy = "`goodhart sync`"
    if "out-of-date database schema" in str(error):
        remedy = (
            "the database is of another MLflow, so back it up and run "
            f"`mlflow db upgrade {for_a_shell(uri)}`; `goodhart sync` then"
        )
    return (
        f"MLflow at {shown(uri)} is behind ({in_brief(error, uri)}). Nothing is "
        f"lost: {remedy} brings it up to date."
    )
