"""A checked plan with the folder that it is for. Each task has a subclass."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import ClassVar

from rich.console import Console

from goodhart.messages import say
from study.errors import InputError, suggestion
from study.places.address import Place
from study.record.folder import StudyFolder
from study.record.info import StudyInfo
from study.record.open_root import OpenRoot
from study.record.redoing import Redo, Redoing
from study.record.revisions import TaskKeys, outdates_any, revise
from study.record.stored import StoredStudy
from study.scoring.scorer import Makers, Scorer
from study.search.plan import Plan
from study.search.referee import Referee
from study.settings.source import stored_hash


@dataclass(frozen=True, kw_only=True)
class Request(ABC):
    keys: ClassVar[TaskKeys]

    plan: Plan
    folder: StudyFolder
    redo: Redo = field(default_factory=dict)
    retraining: "Request | None" = None

    @property
    @abstractmethod
    def description(self) -> str:
        """What the study is run on, in a few words."""

    @abstractmethod
    def proposed(self) -> StudyInfo:
        """Return the settings of a new study with this plan. It has no id yet."""

    @abstractmethod
    def proposed_for(self, root: OpenRoot) -> StudyInfo:
        """Return those settings as a stored study would have them, or raise InputError."""

    @abstractmethod
    def open_attachments(self) -> Makers:
        """Return what the open root keeps of the examples."""

    @abstractmethod
    def scorer(self, sealed_in: Place | None) -> Scorer | None:
        """Return the scorer of the sealed splits, if there is one, or raise InputError."""

    def require_sealed(self, sealed_in: Place) -> None:
        """Raise InputError unless a place that was named for the sealed labels is the right one."""
        self.scorer(sealed_in)

    def referee(self, stored: StoredStudy) -> Referee | None:
        """Return what scores val in the driver, unless the trials do that themselves."""
        return None

    def prepare(self, root: OpenRoot) -> None:  # noqa: B027
        """Add to a folder that has just been laid out."""

    @property
    def studies(self) -> list["Request"]:
        return [self, self.retraining] if self.retraining else [self]

    def revised(self, root: OpenRoot) -> StudyInfo:
        """Return a stored study's settings under this plan, or raise InputError."""
        return revise(root, self.proposed_for(root), self.keys, self.redo_left(root))

    def resumed_redo(self, root: OpenRoot) -> Redoing | None:
        """Return the redo that an earlier command began, if this one asks for the same."""
        redoing = root.redoing
        if redoing is None or self.redo not in ({}, redoing.redo):
            return None
        has_changed = outdates_any(redoing.info, self.proposed_for(root), self.keys)
        return None if has_changed else redoing

    def redo_left(self, root: OpenRoot) -> Redo:
        """Return the entries and trials of a stored study that are yet to be replaced."""
        redoing = self.resumed_redo(root)
        if redoing is None:
            return self.redo
        return {} if redoing.id in root.info.redos else redoing.redo


def stored_root(folder: StudyFolder, task: str) -> OpenRoot | None:
    """Return the study that a folder holds, or raise InputError if it holds anything else."""
    if not folder.exists:
        if not folder.is_free:
            raise InputError(
                f"{folder.path} exists and is not a study folder. Choose another --out."
            )
        return None
    root = StoredStudy.open(folder.path).root
    if root.info.batches:
        raise InputError(
            f"{folder.path} holds runs that were trained elsewhere, and `goodhart import` adds to "
            "those. To train a study, choose another --out."
        )
    if root.info.task != task:
        raise InputError(f"{folder.path} holds another kind of study. Choose another --out.")
    return root


def require_stored_source(home: StudyFolder, references: set[str], console: Console) -> None:
    """Raise InputError unless a study that is repeated still has the source that it ran."""
    if not references:
        return
    recorded = StoredStudy.open(home.path).info.code
    for reference in sorted(references & recorded.keys()):
        if stored_hash(reference, home.local_code()) != recorded[reference]:
            raise InputError(
                f"{home.code} does not hold the source of {reference} that was trained with. "
                f"{home.sync_remedy} To run other code, copy {home.study_file.name} out of there."
            )
        say(console, f"{reference} is taken from {home.code}.")


def to_redo(
    names: Sequence[str], entries: Collection[str], folder: StudyFolder, root: OpenRoot | None
) -> Redo:
    """Sort the names of entries and trials by entry."""
    labels = {run.start.trial: run.start.method for run in root.trials} if root else {}
    redo: Redo = {}
    for name in sorted(set(names)):
        if name in entries:
            redo[name] = []
        elif name not in labels:
            hint = suggestion(name, entries)
            raise InputError(f"--redo {name}: {folder.path} has no such entry or trial. {hint}")
        elif labels[name] not in names:
            redo.setdefault(labels[name], []).append(name)
    return redo
