"""What a reader should know of the honest picks, whatever they score on the test set."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from study.audit.rules import HONEST

if TYPE_CHECKING:
    from study.audit.study import Study

UNTRAINED = "did not train"
_ROUNDING = 1e-4  # Equal scores differ by less than this when they are summed in another order.


class Cautions:
    def __init__(self, study: "Study") -> None:
        self._study = study

    @cached_property
    def constant_on_val(self) -> float | None:
        return self._study.task.constant_on_val(self._study)

    @cached_property
    def untrained(self) -> dict[str, float]:
        """The methods that should have learned and did not, with their picks' mean val score."""
        return self._untrained_among(self._study.table)

    def is_reference_untrained(self, method: str) -> bool:
        """Return whether the baseline did not train or, without one, this method's zero rung."""
        study = self._study
        if study.baseline:
            return study.baseline in self.untrained
        return method in self._untrained_among(study.candidates(method, strength=0))

    @cached_property
    def is_baseline_still_rising(self) -> bool:
        """Whether in most seeds the baseline's honest pick is the last of several epochs."""
        study = self._study
        if study.baseline is None:
            return False
        picks = study.picked_in_rung(HONEST, study.baseline, strength=None)
        epochs = picks["trial"].map(study.candidates(study.baseline)["trial"].value_counts())
        return bool((picks["final"] & (epochs > 1)).mean() > 0.5)

    @property
    def was_changed_late(self) -> bool:
        """Whether the study was changed after sealed scores existed."""
        return any(revision.sealed_scores_existed for revision in self._study.info.history)

    @property
    def ties(self) -> pd.DataFrame:
        """Each `method` and `seed` whose best val score is shared.

        The other columns give the number of `candidates` that share it, and their `lowest` and
        `highest` test score.
        """
        study = self._study
        table = study.table
        merits = study.merit(table, study.on_val())
        best = merits.groupby([table["method"], table["seed"]]).transform("max")
        leaders = table[np.isclose(merits, best, rtol=0, atol=1e-9 * study.val_scale.step)]
        test_scores = leaders.groupby(["method", "seed"], sort=False)[study.tested()]
        shared = test_scores.agg(candidates="size", lowest="min", highest="max")
        return shared[shared["candidates"] > 1].reset_index()

    def _untrained_among(self, candidates: pd.DataFrame) -> dict[str, float]:
        study = self._study
        if self.constant_on_val is None:
            return {}
        sign = study.val_scale.sign
        merits = study.merit(candidates, study.on_val())
        best_in_seed = merits.groupby([candidates["method"], candidates["seed"]]).max()
        constant = sign * self.constant_on_val + _ROUNDING
        return {
            method: sign * float(merit)
            for method, merit in best_in_seed.groupby("method").mean().items()
            if study.info.methods[method].trains and merit <= constant
        }
