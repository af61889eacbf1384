"""What a verification has found so far."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from study.errors import InputError
from study.store.folder import StudyFolder
from study.store.manifest import Manifest
from vqa_data.checksums import DamagedError


@dataclass
class Findings:
    folder: StudyFolder
    manifest: Manifest | None = None  # Unless it cannot be read.
    problems: list[InputError] = field(default_factory=list)  # These make the record unsound.
    unknown: list[str] = field(default_factory=list)  # What could not be checked.
    checked: list[str] = field(default_factory=list)
    picks: pd.DataFrame = field(default_factory=pd.DataFrame)  # The honest ones, from val alone.

    @contextmanager
    def noting(self) -> Iterator[None]:
        """A problem ends the block, and the verification goes on."""
        try:
            yield
        except InputError as error:
            if str(error) not in map(str, self.problems):
                self.problems.append(error)

    def stale(self, path: Path, problem: str) -> DamagedError:
        """For a file that `sync` can make again."""
        return DamagedError(path, problem, self.folder.sync_remedy)
