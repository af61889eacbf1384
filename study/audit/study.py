"""A study's records as seen from one test split: it hands them to the audit's functions, and keeps the results."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from study.audit import answers, selection
from study.audit.comparison import Picked, pick
from study.audit.picks import replay
from study.audit.rules import RULES, Terms
from study.audit.scored_split import ScoredSplit
from study.store.records import Records
from study.store.sighted import Probe, score_columns
from vqa_data.accuracy import in_display_order
from vqa_data.errors import InputError, suggestion

OOD_TEST = "ood_test"
NEEDS_PREDICTIONS = "it needs each checkpoint's answers question by question, and this study has scores alone"


class Study:
    probed_test = OOD_TEST

    def __init__(self, records: Records, test: str = OOD_TEST) -> None:
        self.records, self.test = records, test
        self.manifest, self.progress, self.table = records.manifest, records.progress, records.table
        self.settings, self.splits = self.manifest.study, list(self.manifest.data.sizes)
        self.name, self.objective = self.settings.name, self.settings.objective
        self.methods = list(self.settings.methods)
        self.trials = {trial.trial: trial for trial in self.progress.trials}
        self._picked: dict[object, pd.DataFrame] = {}
        self._chosen: dict[object, Picked] = {}
        sealed = records.test_sets
        self.tests = [name for name in sealed if name != "id_test"]
        if test not in sealed:
            raise InputError(f"{self.name} has no test set '{test}'. {suggestion(test, sealed)}")

    @classmethod
    def open(cls, path: Path, test: str = OOD_TEST, blind: bool = False) -> Self:
        return cls(Records(path, blind), test)

    def tested(self, answer_type: str | None = None) -> str:
        """The name of the test split's score on an answer type, by default the objective."""
        return f"{self.test}_{answer_type or self.objective}"

    @cached_property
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
        return score_columns(self.table.columns, [*self.splits, *self.manifest.data.slices, *self.manifest.data.pairs])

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
        if self.manifest.imported:
            return self.manifest.imported.baseline
        plain = [label for label, facts in self.manifest.methods.items() if facts.name == "butd"]
        return "butd" if "butd" in plain else next(iter(plain), None)

    @cached_property
    def retrained(self) -> "Study | None":
        return Study(self.records.retrained) if self.records.retrained else None

    @cached_property
    def split(self) -> ScoredSplit:
        records, questions = self.records, self.records.questions(self.test)
        rows = questions.index.to_numpy()
        if np.array_equal(rows, np.arange(len(rows))):  # A slice copies nothing.
            rows = slice(len(rows))
        return ScoredSplit(
            questions,
            lambda trial, epoch: records.credits(trial, epoch, self.test)[rows],
            lambda trial, epoch: records.predictions(trial, epoch, self.test)[rows],
            records.answers,
        )

    @property
    def split_if_any(self) -> ScoredSplit | None:
        """None where nothing is known question by question."""
        return self.split if self.is_scored and self.records.has_credits else None

    def constant_score(self, answer_type: str) -> float:
        """Of the best single answer. The check of the split knows its exact credit, but covers no slice."""
        check = self.records.split_check
        found = check.of(self.test, self.settings.questions if answer_type == "all" else answer_type) if check else None
        if found and found.questions == self.split.of_type(answer_type).sum():
            return found.constant_score
        return answers.constant_score(self.split, answer_type)

    @property
    def picks(self) -> pd.DataFrame:
        return self._replayed[0]

    def picked(self, rule: str, method: str | None = None) -> pd.DataFrame:
        if (rule, method) not in self._picked:
            picks = self.picks[self.picks["rule"] == rule]
            self._picked[rule, method] = picks if method is None else picks[picks["method"] == method]
        return self._picked[rule, method].copy(deep=False)

    def picks_at(self, method: str, rule: str, strength: float | None) -> pd.DataFrame:
        """The picks if the method had only its rung at this `strength`, and that were the published one."""
        candidates, terms = self._candidates(method, strength)
        return candidates.loc[list(RULES[rule].each_seed(candidates, terms))]

    def chosen(self, method: str, rule: str, strength: float | None = None) -> Picked:
        """`picks_at`, ready to be compared."""
        if (key := (method, rule, strength)) not in self._chosen:
            candidates, terms = self._candidates(method, strength)
            self._chosen[key] = pick(candidates, RULES[rule], terms, self.split_if_any)
        return self._chosen[key]

    def reference(self, method: str, rule: str) -> Picked:
        """What a method's gain is measured from: the baseline or, failing that, its own zero rung."""
        if self.baseline:
            return self.chosen(self.baseline, rule)
        zero = self.chosen(method, rule, 0)
        return zero if self.manifest.methods[method].zero_is_plain else zero.of_seeds(pd.Index([]))

    def why_no_pick(self, method: str, rule: str) -> str:
        if RULES[rule].reads_test and not self.is_scored:
            return self.why_unscored
        return self._replayed[1].get((method, rule), "no epoch has finished")

    @cached_property
    def gaps(self) -> pd.DataFrame:
        return selection.gaps(self.picks, self.test, self.objective, self.answer_types)

    @cached_property
    def gap_parts(self) -> list[selection.GapParts]:
        return selection.gap_parts(self.table, self.picks, self.gaps, self.split_if_any, self.test, self.objective)

    @cached_property
    def transfer(self) -> pd.DataFrame:
        return selection.transfer(self.table, self.picked("in_domain"), self.tests, self.objective)

    @cached_property
    def final_rungs(self) -> pd.DataFrame:
        return self.table[self.table["rung"] & self.table["final"]].sort_values("strength", kind="stable")

    def rungs(self, method: str, strength: float | None = None) -> pd.DataFrame:
        """Their scored final epochs, by seed."""
        rungs = self.final_rungs[self.final_rungs["method"] == method].dropna(subset=self.tested("all"))
        return (rungs if strength is None else rungs[rungs["strength"] == strength]).set_index("seed")

    def probes(self, rows: pd.DataFrame) -> dict[int, Probe]:
        """Of those rows, by seed, whose own epoch was probed."""
        found = {row.Index: self.records.sighted.probe(row.trial, row.epoch) for row in rows.itertuples()}
        return {seed: probe for seed, probe in found.items() if probe}

    def cue_variants(self, method: str) -> dict[str, str]:
        """The entries that differ from this one in nothing but their kind of cues, by that kind."""

        def identity(label: str) -> object:
            facts = self.manifest.methods[label]
            return facts.name, facts.settings | {"cues": None}, self.settings.methods[label].epochs

        siblings = [label for label in self.methods if identity(label) == identity(method)]
        return {self.manifest.methods[label].settings.get("cues", ""): label for label in siblings}

    @cached_property
    def controls(self) -> pd.DataFrame:
        """The final epoch of each zero rung that is plain BUTD."""
        plain = [label for label, facts in self.manifest.methods.items() if facts.zero_is_plain]
        rungs = self.final_rungs
        return rungs[(rungs["strength"] == 0) & rungs["method"].isin(plain)]

    def terms(self, method: str) -> Terms:
        facts = self.manifest.methods[method]
        strength, imported = facts.published.get("strength"), bool(self.manifest.imported)
        return Terms(self.objective, self.settings.tolerance, strength, self.test, facts.zero_is_plain, imported)

    def _candidates(self, method: str, strength: float | None) -> tuple[pd.DataFrame, Terms]:
        rows, terms = self.table[self.table["method"] == method], self.terms(method)
        if strength is None:
            return rows, terms
        return rows[rows["rung"] & (rows["strength"] == strength)], replace(terms, published_strength=strength)

    @cached_property
    def _replayed(self) -> tuple[pd.DataFrame, dict[tuple[str, str], str]]:
        return replay(self.table, {label: self.terms(label) for label in self.methods}, self.manifest.history)
