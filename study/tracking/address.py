"""Where a study's MLflow is, and how to speak of it without giving away a password."""

import os
import re
import shlex
from pathlib import Path
from urllib.parse import quote, unquote

from study.store.folder import StudyFolder

IMPATIENCE = {
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "15",
}  # We retry instead.


def tracking_uri(folder: StudyFolder) -> str:
    database = studies_folder(folder) / "mlflow.db"
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{quote(str(database), '/ ')}"


def studies_folder(folder: StudyFolder) -> Path:
    """A retraining shares that of the study that holds it."""
    parent = folder.path.resolve().parent
    return parent.parent if StudyFolder(parent).exists else parent


def without_secrets(text: str, uri: str) -> str:
    """The text with the URI's password hidden, in whichever spelling a library quoted it."""
    user_info = uri.partition("://")[2].rpartition("@")[0]
    secrets = [user_info.partition(":")[2], *re.findall(r"[?&]password=([^&]*)", uri)]
    for secret in filter(None, [*secrets, os.environ.get("MLFLOW_TRACKING_PASSWORD")]):
        for spelling in (secret, unquote(secret), quote(unquote(secret), safe="")):
            text = text.replace(spelling, "***")
    return text


def in_brief(error: Exception, uri: str) -> str:
    return without_secrets(f"{type(error).__name__}: {error}", uri).splitlines()[0][:200]


def for_a_shell(uri: str) -> str:
    return shlex.quote(uri) if uri.startswith("sqlite") else '"$MLFLOW_TRACKING_URI"'


def remedy_for(error: Exception, uri: str) -> str:
    if "out-of-date database schema" not in str(error):
        return "`goodhart sync`"
    database = for_a_shell(uri)
    return f"the database is of another MLflow, so back it up and run `mlflow db upgrade {database}`; `goodhart sync` then"
