"""A trial or a prerequisite as the facts so far leave it, and which of its saved files it keeps."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import msgspec

from study.record.blobs import Blob
from study.record.facts import OPTIMIZER, WEIGHTS, Checkpoint, checkpoint_id
from study.record.splits import VAL
from study.record.trials import SETTLED, State, TrialFacts, TrialStart


@dataclass
class Run:
    start: TrialStart
    checkpoints: list[Checkpoint] = field(default_factory=list)
    state: State = "running"
    error: str | None = None
    ended_with: dict[int, str] = field(default_factory=dict)  # Each epoch's id, when it ended.
    files: dict[str | int, str] = field(default_factory=dict)  # Of its "start", "end" and epochs.

    @property
    def is_settled(self) -> bool:
        """Whether its epochs are final. A failed run is tried again."""
        return self.state in SETTLED

    @property
    def is_prerequisite(self) -> bool:
        return self.start.origin == "prerequisite"

    @property
    def facts(self) -> TrialFacts:
        return TrialFacts(**msgspec.structs.asdict(self.start), state=self.state, error=self.error)

    def id_of(self, checkpoint: Checkpoint) -> str:
        return checkpoint_id(
            self.start.trial, checkpoint.epoch, checkpoint.finished_at, checkpoint.predictions
        )

    def ids(self) -> dict[int, str]:
        return {checkpoint.epoch: self.id_of(checkpoint) for checkpoint in self.checkpoints}

    def lost_epochs(self) -> list[int]:
        """Return the epochs that it was settled with, and that the record no longer has."""
        if not self.is_settled:
            return []
        ids = self.ids()
        return [epoch for epoch, expected in self.ended_with.items() if ids.get(epoch) != expected]

    def val_scores(self, objective: str) -> dict[int, float]:
        """Return each epoch's objective, which is all that a search is told."""
        return {
            checkpoint.epoch: checkpoint.scores[VAL][objective] for checkpoint in self.checkpoints
        }

    def best_val(self, objective: str, sign: int) -> float:
        """Return the best of those. With a `sign` of -1, that is the lowest."""
        return max(self.val_scores(objective).values(), key=lambda score: sign * score)


def best_on_val(checkpoints: Sequence[Checkpoint], objective: str) -> Checkpoint:
    """Return the checkpoint with the best val score. The earlier one wins a tie."""
    return max(checkpoints, key=lambda checkpoint: checkpoint.scores[VAL][objective])


def files_to_keep(checkpoints: Sequence[Checkpoint], objective: str, resumable: bool) -> set[Blob]:
    """Return the saved files that a run needs when it has come as far as these checkpoints.

    Those are the weights of its best epoch on val and of its last, and to go on, the optimizer.
    """
    if not checkpoints:
        return set()
    best = best_on_val(checkpoints, objective)
    last = checkpoints[-1]
    files = [best.files.get(WEIGHTS), last.files.get(WEIGHTS)]
    if resumable:
        files.append(last.files.get(OPTIMIZER))
    return set(filter(None, files))
