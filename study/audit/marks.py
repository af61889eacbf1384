"""What must be said beside a pick."""

from collections.abc import Mapping
from dataclasses import dataclass

import pandas as pd

from study.audit.rules import RULES, NoPickError, Terms
from study.store.folder import Change, Manifest, TrialFacts

OFF = "regularizer off"
LATE = "changed after sealed scores existed"


@dataclass(frozen=True)
class Marker:
    """Marks the picks among one method and seed's candidates."""

    manifest: Manifest
    trials: Mapping[str, TrialFacts]
    method: str
    seed: int
    candidates: pd.DataFrame
    terms: Terms

    def marks(self, rule: str, row: int) -> list[str]:
        off = self.candidates.at[row, "strength"] == 0 and self.manifest.methods[self.method].zero_is_plain
        return [mark for mark, applies in ((OFF, off), (LATE, self._is_late(rule, row))) if applies]

    def _is_late(self, rule: str, row: int) -> bool:
        """Whether the rule picks otherwise from the trials and tolerance that were planned blind."""
        late = [
            (number, change)
            for number, revision in enumerate(self.manifest.history, start=1)
            for change in revision.changes
            if revision.sealed_scores_existed
        ]
        if rule == "tolerance" and any(change.key == "tolerance" for _, change in late):
            return True
        since = next((number for number, change in late if self._is_concerned_by(change)), None)
        if since is None:
            return False
        early = self.candidates[[self.trials[name].revision < since for name in self.candidates["trial"]]]
        try:
            return RULES[rule].choose(early, self.terms) != row
        except NoPickError:
            return True

    def _is_concerned_by(self, change: Change) -> bool:
        if change.key == "seeds":
            return self.seed not in change.before
        own = [f"methods.{self.method}{key}" for key in ("", ".ladder", ".refine", ".trials")]
        return change.key in (*own, "search_seeds", "prune")
