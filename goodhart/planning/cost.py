"""What `--dry-run` finds out."""

from dataclasses import dataclass

import pandas as pd


@dataclass(frozen=True)
class Cost:
    title: str
    table: pd.DataFrame  # Each method's trials and, if timed, its epochs, minutes and megabytes.
    trials_at_once: int = 1
    device: str | None = None  # The one that the steps were timed on, if they were.
    asks_for_gpus: bool = False
