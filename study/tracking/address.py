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


def without_secrets(text: str, uri: str) -> str:
    """Hide the URI's password in a text, in whichever spelling a library quoted it."""
    user_info = uri.partition("://")[2].rpartition("@")[0]
    secrets = [
        user_info.partition(":")[2],
        *re.findall(r"[?&]password=([^&]*)", uri),
        os.environ.get("MLFLOW_TRACKING_PASSWORD", ""),
    ]
    for secret in filter(None, secrets):
        for spelling in (secret, unquote(secret), quote(unquote(secret), safe="")):
            text = text.replace(spelling, "***")
    return text


def in_brief(error: Exception, uri: str) -> str:
    return without_secrets(f"{type(error).__name__}: {error}", uri).splitlines()[0][:200]


def for_a_shell(uri: str) -> str:
    return shlex.quote(uri) if uri.startswith("sqlite") else '"$MLFLOW_TRACKING_URI"'


def why_behind(error: Exception, uri: str) -> str:
    """Say that MLflow could not be brought up to date, and what will do it."""
    remedy = "`goodhart sync`"
    if "out-of-date database schema" in str(error):
        remedy = (
            "the database is of another MLflow, so back it up and run "
            f"`mlflow db upgrade {for_a_shell(uri)}`; `goodhart sync` then"
        )
    return (
        f"MLflow at {without_secrets(uri, uri)} is behind ({in_brief(error, uri)}). Nothing is "
        f"lost: {remedy} brings it up to date."
    )
