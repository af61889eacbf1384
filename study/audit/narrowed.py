"""A study as a reader's filters leave it."""

from collections.abc import Sequence
from dataclasses import replace

from study.audit.study import Study
from study.record.splits import WHOLE


class Narrowed(Study):
    """Only these seeds count, and only these methods and this group are listed.

    An empty filter keeps everything. The other methods' candidates stay, since a listed method may
    be measured from them.
    """

    def __init__(
        self, whole: Study, methods: Sequence[str], seeds: Sequence[int], group: str = WHOLE
    ) -> None:
        super().__init__(whole.record, whole.task, whole.test, whole.baseline, whole.margin)
        self.picker = whole.picker
        self.cautions = whole.cautions
        self.headline_groups = whole.headline_groups if group == WHOLE else [group]
        if methods:
            self.methods = [method for method in whole.methods if method in methods]

        self.all_picks = whole.all_picks  # Picks are made within a seed, so they still hold.
        if seeds:
            self.table = whole.table[whole.table["seed"].isin(seeds)]
            picks = whole.picks[whole.picks["seed"].isin(seeds)]
            self.all_picks = replace(whole.all_picks, table=picks)
