"""Where a study's MLflow is, and what to say when it is behind."""

import os
import shlex
from pathlib import Path
from urllib.parse import quote

from study.mlflow_access import in_brief, shown
from study.record.folder import StudyFolder


def tracking_uri(folder: StudyFolder) -> str:
    database = studies_folder(folder) / "mlflow.db"
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{quote(str(database), '/ ')}"


def studies_folder(folder: StudyFolder) -> Path:
    """Return the folder that holds a study. A linked study shares that of the one that it is in.

    SQLite cannot work in a bucket, so for a study there it is the usual local folder.
    """
    if not isinstance(folder.path, Path):
        return Path("studies").resolve()
    parent = folder.path.resolve().parent
    return parent.parent if StudyFolder(parent).exists else parent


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
