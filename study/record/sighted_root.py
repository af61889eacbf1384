"""The sighted root: sealed scores, labels, and what was measured with them.

Nothing that trains or searches may import this module.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray

from study.record.blobs import Arrays, Blob, decode_arrays, encode_arrays, write_blob
from study.record.facts import AnyFact, Scored
from study.record.info import Seal
from study.record.root import Root
from study.record.splits import Scores

# An outcome that is a whole number of these steps, as most are, takes only a byte.
_STEPS = 240
_POINTS_PER_STEP = np.float32(100 / _STEPS)


class SightedRoot(Root):
    def scored_with(self, seal: Seal | None) -> dict[str, Scored]:
        """Return the sealed scores that come from these labels, by the checkpoint's id."""
        scored = self._scored.copy()  # Another thread may be adding to them.
        return {name: fact for name, fact in scored.items() if fact.seal == seal}

    @property
    def has_scores(self) -> bool:
        return bool(self._scored)

    def add_scores(self, checkpoint: str, seal: Seal, scores: Scores, outcomes: Arrays) -> None:
        """Store a checkpoint's sealed scores, and each example's outcome in points."""
        self.add(self.with_stored_outcomes(checkpoint, seal, scores, outcomes))

    def with_stored_outcomes(
        self, checkpoint: str, seal: Seal, scores: Scores, outcomes: Arrays
    ) -> Scored:
        """Write the outcomes, and return the fact that is yet to be added. Any thread may."""
        packed = {split: _packed(points) for split, points in outcomes.items()}
        blob = write_blob(self.store, encode_arrays(packed), ".safetensors")
        return Scored(checkpoint, seal, scores, blob)

    def outcomes(self, blob: Blob) -> dict[str, NDArray[np.float32]]:
        return decode_outcomes(self.read(blob))

    def forget_all_but(self, checkpoints: set[str]) -> None:
        """Let the next `tidy` remove the scores of checkpoints that were superseded."""
        for checkpoint in self._scored.keys() - checkpoints:
            del self._scored[checkpoint]
            del self._score_files[checkpoint]

    def _clear(self) -> None:
        self._scored: dict[str, Scored] = {}
        self._score_files: dict[str, str] = {}

    def _apply(self, name: str, fact: AnyFact) -> None:
        if isinstance(fact, Scored):
            self._scored[fact.checkpoint] = fact
            self._score_files[fact.checkpoint] = name

    def _files_in_force(self) -> Iterable[str]:
        return self._score_files.values()

    def _blobs_of(self, fact: AnyFact) -> Iterable[Blob]:
        return [fact.outcomes] if isinstance(fact, Scored) and fact.outcomes else []


def decode_outcomes(content: bytes) -> dict[str, NDArray[np.float32]]:
    """Return each example's outcome in points, by split."""
    return {
        split: values * _POINTS_PER_STEP if values.dtype == np.uint8 else values
        for split, values in decode_arrays(content).items()
    }


def _packed(points: NDArray[np.floating]) -> NDArray[np.uint8] | NDArray[np.float32]:
    steps = np.rint(points / _POINTS_PER_STEP).clip(0, _STEPS).astype(np.uint8)
    is_exact = np.allclose(steps * _POINTS_PER_STEP, points, rtol=1e-6, atol=0)
    return steps if is_exact else points.astype(np.float32)
