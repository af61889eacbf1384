"""A study's records as seen from one test split: it hands them to the audit's functions, and keeps the results."""

from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from study.audit import selection
from study.audit.picks import replay
from study.audit.rules import RULES, Terms
from study.audit.scored_split import ScoredSplit
from study.store.records import Records
from study.store.sighted import score_columns
from vqa_data.accuracy import in_display_order
from vqa_data.errors import InputError, suggestion

OOD_TEST = "ood_test"


class Study:
    def __init__(self, records: Records, test: str = OOD_TEST) -> None:
        self.records, self.test = records, test
        self.manifest, self.progress, self.table = records.manifest, records.progress, records.table
        self.settings, self.splits = self.manifest.study, list(self.manifest.data.sizes)
        self.name, self.objective = self.settings.name, self.settings.objective
        self.methods = list(self.settings.methods)
        self.trials = {trial.trial: trial for trial in self.progress.trials}
        if test not in (sealed := self.manifest.data.sealed_splits):
            raise InputError(f"{self.name} has no test set '{test}'. {suggestion(test, sealed)}")

    @classmethod
    def open(cls, path: Path, test: str = OOD_TEST, blind: bool = False) -> Self:
        return cls(Records(path, blind), test)

    def tested(self, answer_type: str | None = None) -> str:
        """The name of the test split's score on an answer type, by default the objective."""
        return f"{self.test}_{answer_type or self.objective}"

    @property
    def unscored_epochs(self) -> int:
        return int(self.table[self.tested("all")].isna().sum())

    @property
    def is_scored(self) -> bool:
        return self.unscored_epochs < len(self.table)

    @property
    def why_unscored(self) -> str:
        if self.records.blind:
            return "sealed scores are hidden"
        return "not scored yet; run `goodhart sync`" if len(self.table) else "no epoch has finished"

    @cached_property
    def scores(self) -> list[str]:
        return score_columns(self.table.columns, self.splits)

    @cached_property
    def answer_types(self) -> list[str]:
        """The types that val has, after "all"."""
        present = [name for name in score_columns(self.table.columns, ["val"]) if self.table[name].notna().any()]
        return ["all", *in_display_order({name.removeprefix("val_") for name in present} - {"all", "balanced"})]

    @cached_property
    def headline_types(self) -> list[str]:
        """Other questions cannot be gamed by swapping yes and no, so they stand beside the overall score."""
        return [name for name in self.answer_types if name in ("all", "other", self.objective)]

    @cached_property
    def baseline(self) -> str | None:
        plain = [label for label, facts in self.manifest.methods.items() if facts.name == "butd"]
        return "butd" if "butd" in plain else next(iter(plain), None)

    @cached_property
    def retrained(self) -> "Study | None":
        return Study(self.records.retrained) if self.records.retrained else None

    @cached_property
    def split(self) -> ScoredSplit:
        records, questions = self.records, self.records.questions(self.test)
        rows = slice(None) if self.settings.questions == "all" else questions.index.to_numpy()
        return ScoredSplit(
            questions,
            lambda trial, epoch: records.sighted.credits(trial, epoch, self.test)[rows],
            lambda trial, epoch: records.predictions(trial, epoch, self.test)[rows],
            records.answers,
        )

    @property
    def picks(self) -> pd.DataFrame:
        return self._replayed[0]

    def picked(self, rule: str, method: str | None = None) -> pd.DataFrame:
        picks = self.picks[self.picks["rule"] == rule]
        return picks if method is None else picks[picks["method"] == method]

    def why_no_pick(self, method: str, rule: str) -> str:
        if RULES[rule].reads_test and not self.is_scored:
            return self.why_unscored
        return self._replayed[1].get((method, rule), "no epoch has finished")

    @cached_property
    def gaps(self) -> pd.DataFrame:
        return selection.gaps(self.picks, self.test, self.objective, self.answer_types)

    @cached_property
    def gap_parts(self) -> list[selection.GapParts]:
        return selection.gap_parts(self.table, self.picks, self.gaps, self.split, self.test, self.objective)

    @cached_property
    def final_rungs(self) -> pd.DataFrame:
        return self.table[self.table["rung"] & self.table["final"]].sort_values("strength", kind="stable")

    @cached_property
    def controls(self) -> pd.DataFrame:
        """The final epoch of each zero rung that is plain BUTD."""
        plain = [label for label, facts in self.manifest.methods.items() if facts.zero_is_plain]
        rungs = self.final_rungs
        return rungs[(rungs["strength"] == 0) & rungs["method"].isin(plain)]

    def kept_epoch(self, trial: str, epoch: int) -> int:
        """Of the trial's best and last epochs, whose weights are kept, the nearer to `epoch`."""
        rows = self.table[self.table["trial"] == trial]
        kept = rows["epoch"].max(), rows.loc[rows[f"val_{self.objective}"].idxmax(), "epoch"]
        return int(min(kept, key=lambda other: abs(other - epoch)))

    @cached_property
    def _replayed(self) -> tuple[pd.DataFrame, dict[tuple[str, str], str]]:
        terms = {
            label: Terms(
                self.objective, self.settings.tolerance, facts.published.get("strength"), self.test, facts.zero_is_plain
            )
            for label, facts in self.manifest.methods.items()
        }
        return replay(self.table, terms, self.manifest.history)
