"""A study as a reader's filters leave it."""

from collections.abc import Sequence

from study.audit.study import Study


class Narrowed(Study):
    """Only these seeds count, and only these methods and this answer type are listed. An empty filter keeps all.

    The other methods' records stay, since a listed one may be measured from them.
    """

    def __init__(
        self, whole: Study, methods: Sequence[str], seeds: Sequence[int], answer_type: str = "all"
    ) -> None:
        super().__init__(whole.records, whole.test, whole.baseline, whole.margin)
        self.untrained = whole.untrained
        self.methods = [method for method in whole.methods if method in (methods or whole.methods)]
        self.headline_types = whole.headline_types if answer_type == "all" else [answer_type]
        # Picks are made within a seed, so the whole study's hold.
        picks, reasons = whole._replayed
        self.table, picks = (
            rows[rows["seed"].isin(seeds)] if seeds else rows for rows in (whole.table, picks)
        )
        self._replayed = picks, reasons
