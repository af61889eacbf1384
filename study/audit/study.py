"""A study's records as seen from one test split: it hands them to the audit's functions, and keeps the results."""

from functools import cached_property
from numbers import Real
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from study.audit import answers, cautions, selection
from study.audit.comparison import Picked, gain_of, pick
from study.audit.gain import Gain
from study.audit.picks import replay
from study.audit.rules import RULES, Terms
from study.audit.scored_split import ScoredSplit
from study.errors import InputError, one_of, suggestion
from study.store.manifest import MethodFacts
from study.store.progress import TrialFacts
from study.store.records import Records
from study.store.sighted import Probe, score_columns
from vqa_data.accuracy import in_display_order

OOD_TEST = "ood_test"
USUAL_MARGIN = 1.0  # In points.
NEEDS_PREDICTIONS = (
    "it needs each checkpoint's answers question by question, and this study has scores alone"
)


class Study:
    """A `baseline` or a `margin` that is given here takes the place of the study's own."""

    def __init__(
        self,
        records: Records,
        test: str = OOD_TEST,
        baseline: str | None = None,
        margin: float | None = None,
    ) -> None:
        self.records, self.test = records, test
        self.manifest, self.progress, self.table = records.manifest, records.progress, records.table
        self.settings, self.splits = self.manifest.study, list(self.manifest.data.sizes)
        self.name, self.objective = self.settings.name, self.settings.objective
        self.methods = list(self.settings.methods)
        self.trials = {trial.trial: trial for trial in self.progress.trials}
        self._picked: dict[object, pd.DataFrame] = {}
        self._chosen: dict[object, Picked] = {}
        self._gains: dict[object, Gain | None] = {}
        self.baseline = (
            self.planned_baseline if baseline is None else one_of("method", baseline, self.methods)
        )
        self.margin = self.planned_margin if margin is None else margin
        if not (isinstance(self.margin, Real) and 0 <= self.margin <= 100):
            raise InputError(f"The margin is a number of points from 0 to 100, and not {margin!r}.")
        sealed = records.test_sets
        self.tests: list[str] = [name for name in sealed if name != "id_test"]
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
        return score_columns(
            self.table.columns,
            [*self.splits, *self.manifest.data.slices, *self.manifest.data.pairs],
        )

    @cached_property
    def answer_types(self) -> list[str]:
        """The types that val has, after "all"."""
        present = [
            name
            for name in score_columns(self.table.columns, ["val"])
            if self.table[name].notna().any()
        ]
        return [
            "all",
            *in_display_order(
                {name.removeprefix("val_") for name in present} - {"all", "balanced"}
            ),
        ]

    @cached_property
    def headline_types(self) -> list[str]:
        """Other questions cannot be gamed by swapping yes and no, so they stand beside the overall score."""
        return [name for name in self.answer_types if name in ("all", "other", self.objective)]

    @property
    def planned_baseline(self) -> str | None:
        """The baseline that the study itself names, or else its plain BUTD."""
        if self.manifest.imported:
            return self.manifest.imported.baseline
        plain = [label for label, facts in self.manifest.methods.items() if facts.name == "butd"]
        return self.settings.baseline or ("butd" if "butd" in plain else next(iter(plain), None))

    @property
    def planned_margin(self) -> float:
        return USUAL_MARGIN if self.settings.margin is None else self.settings.margin

    @cached_property
    def judged_methods(self) -> list[str]:
        """The methods that get a verdict: those that train, but for the baseline."""
        return [
            label
            for label in self.settings.methods
            if label != self.baseline and self._facts(label).trains
        ]

    @cached_property
    def tested_methods(self) -> list[str]:
        """The methods that a verdict is corrected for. A control with wrong cues claims nothing, and is not one."""

        def is_control(label: str) -> bool:
            return self.cue_variants(label).get("relevant", label) != label

        return [label for label in self.judged_methods if not is_control(label)]

    @cached_property
    def constant_on_val(self) -> float | None:
        """What the best constant answer scores on val. It is None without the check of the split."""
        check = self.records.split_check
        answer_type = self.settings.questions if self.objective == "all" else self.objective
        shortcuts = check.of("val", answer_type) if check else None
        return shortcuts.constant_score if shortcuts else None

    @cached_property
    def untrained(self) -> dict[str, float]:
        """The methods that should have learned and did not, with their honest picks' mean val score."""
        return self._untrained_among(self.table)

    def is_reference_untrained(self, method: str) -> bool:
        """Return whether the baseline did not train or, without one, this method's zero rung."""
        if self.baseline:
            return self.baseline in self.untrained
        return method in self._untrained_among(self.candidates(method, 0))

    @cached_property
    def is_baseline_still_rising(self) -> bool:
        """Whether the baseline's val score was still rising at its last epoch."""
        if self.baseline is None:
            return False
        return cautions.is_still_rising(self.candidates(self.baseline), f"val_{self.objective}")

    @property
    def was_changed_late(self) -> bool:
        """Whether the study was changed after sealed scores existed."""
        return any(revision.sealed_scores_existed for revision in self.manifest.history)

    @cached_property
    def retrained(self) -> "Study | None":
        return Study(self.records.retrained) if self.records.retrained else None

    @cached_property
    def split(self) -> ScoredSplit:
        return self._scored_split(self.test)

    @cached_property
    def id_test_split(self) -> ScoredSplit:
        return self._scored_split("id_test")

    @cached_property
    def independent_val_questions(self) -> float:
        """How many independent questions val is worth at the least, since those about one image err together."""
        per_image = self.records.val_images().value_counts()
        return float(per_image.sum() ** 2 / (per_image**2).sum())

    @property
    def split_if_any(self) -> ScoredSplit | None:
        """None where nothing is known question by question."""
        return self.split if self.is_scored and self.records.has_credits else None

    def constant_score(self, answer_type: str) -> float:
        """Of the best single answer. The check of the split knows its exact credit, but covers no slice."""
        check = self.records.split_check
        found = (
            check.of(self.test, self.settings.questions if answer_type == "all" else answer_type)
            if check
            else None
        )
        if found and found.questions == self.split.of_type(answer_type).sum():
            return found.constant_score
        return answers.share_of(self.split, answer_type, answers.commonest(self.split, answer_type))

    @property
    def picks(self) -> pd.DataFrame:
        return self._replayed[0]

    def picked(self, rule: str, method: str | None = None) -> pd.DataFrame:
        if (rule, method) not in self._picked:
            picks = self.picks[self.picks["rule"] == rule]
            self._picked[rule, method] = (
                picks if method is None else picks[picks["method"] == method]
            )
        return self._picked[rule, method].copy(deep=False)

    def picks_at(self, method: str, rule: str, strength: float | None) -> pd.DataFrame:
        """The picks if the method had only its rung at this `strength`, and that were the published one."""
        if (key := (rule, method, strength)) not in self._picked:
            candidates = self.candidates(method, strength)
            self._picked[key] = candidates.loc[
                list(RULES[rule].each_seed(candidates, self.terms(method, strength)))
            ]
        return self._picked[key].copy(deep=False)

    def chosen(self, method: str, rule: str, strength: float | None = None) -> Picked:
        """Return a rule's picks with their credits, and with each separate training once, as a gain needs them."""
        if (key := (method, rule, strength)) not in self._chosen:
            terms = self.terms(method, strength)
            self._chosen[key] = pick(
                self.candidates(method, strength), RULES[rule], terms, self.split_if_any
            )
        return self._chosen[key]

    def reference(self, method: str, rule: str) -> Picked:
        """What a method's gain is measured from: the baseline or, failing that, its own zero rung."""
        if self.baseline:
            return self.chosen(self.baseline, rule)
        zero = self.chosen(method, rule, 0)
        return zero if self.manifest.methods[method].zero_is_plain else zero.of_seeds(pd.Index([]))

    def gain(self, method: str, rule: str, strength: float | None = None) -> Gain | None:
        """Return the gain of what `chosen` gives over the `reference`, or None if either has no pick."""
        if (key := (method, rule, strength)) not in self._gains:
            picked = self.chosen(method, rule, strength)
            self._gains[key] = gain_of(
                picked, self.reference(method, rule), self.terms(method), self.split_if_any
            )
        return self._gains[key]

    def candidates(self, method: str, strength: float | None = None) -> pd.DataFrame:
        """Return a method's checkpoints, or those of its rung at one `strength`.

        Imported trials need not form a ladder, so all that have this strength count.
        """
        rows = self.table[self.table["method"] == method]
        if strength is None:
            return rows
        rungs = rows if self.manifest.imported else rows[rows["rung"]]
        return rungs[rungs["strength"] == strength]

    def strengths(self, method: str) -> list[float]:
        """Return the strengths that were planned for a method or tried by it."""
        planned = self.settings.methods[method].ladder or []
        return sorted({*planned, *self.candidates(method)["strength"].dropna()})

    def checkpoint(self, trial: str, epoch: int) -> pd.Series:
        return self.table[(self.table["trial"] == trial) & (self.table["epoch"] == epoch)].iloc[0]

    def trained_trials(self, method: str) -> list[TrialFacts]:
        """Return a method's trials that have a finished epoch."""
        return [self.trials[name] for name in self.candidates(method)["trial"].unique()]

    def why_no_pick(self, method: str, rule: str) -> str:
        if RULES[rule].reads_test and not self.is_scored:
            return self.why_unscored
        return self._replayed[1].get((method, rule), "no epoch has finished")

    @cached_property
    def gaps(self) -> pd.DataFrame:
        return selection.gaps(self.picks, self.test, self.objective, self.answer_types)

    @cached_property
    def gap_parts(self) -> list[selection.GapParts]:
        return selection.gap_parts(
            self.table, self.picks, self.gaps, self.split_if_any, self.test, self.objective
        )

    @cached_property
    def transfer(self) -> pd.DataFrame:
        return selection.transfer(self.table, self.picked("in_domain"), self.tests, self.objective)

    @cached_property
    def final_rungs(self) -> pd.DataFrame:
        return self.table[self.table["rung"] & self.table["final"]].sort_values(
            "strength", kind="stable"
        )

    def rungs(self, method: str, strength: float | None = None) -> pd.DataFrame:
        """Their scored final epochs, by seed."""
        rungs = self.final_rungs[self.final_rungs["method"] == method].dropna(
            subset=self.tested("all")
        )
        return (rungs if strength is None else rungs[rungs["strength"] == strength]).set_index(
            "seed"
        )

    def probes(self, rows: pd.DataFrame) -> dict[int, Probe]:
        """Of those rows, by seed, whose own epoch was probed."""
        found = {
            row.Index: self.records.sighted.probe(row.trial, row.epoch) for row in rows.itertuples()
        }
        return {seed: probe for seed, probe in found.items() if probe}

    def cue_variants(self, method: str) -> dict[str, str]:
        """The entries that differ from this one in nothing but their kind of cues, by that kind."""

        def identity(label: str) -> object:
            facts = self.manifest.methods[label]
            return facts.name, facts.settings | {"cues": None}, self.settings.methods[label].epochs

        siblings = [label for label in self.settings.methods if identity(label) == identity(method)]
        return {self._facts(label).settings.get("cues", ""): label for label in [*siblings, method]}

    @cached_property
    def controls(self) -> pd.DataFrame:
        """The final epoch of each zero rung that is plain BUTD."""
        plain = [label for label, facts in self.manifest.methods.items() if facts.zero_is_plain]
        rungs = self.final_rungs
        return rungs[(rungs["strength"] == 0) & rungs["method"].isin(plain)]

    def terms(self, method: str, strength: float | None = None) -> Terms:
        """Return what the rules need to know of a method. A `strength` takes the place of its published one."""
        facts = self._facts(method)
        published = facts.published.get("strength") if strength is None else strength
        imported = bool(self.manifest.imported)
        return Terms(
            self.objective,
            self.settings.tolerance,
            published,
            self.test,
            facts.zero_is_plain,
            imported,
        )

    def _untrained_among(self, candidates: pd.DataFrame) -> dict[str, float]:
        if self.constant_on_val is None:
            return {}
        scores = cautions.untrained(candidates, f"val_{self.objective}", self.constant_on_val)
        return {label: score for label, score in scores.items() if self._facts(label).trains}

    def _facts(self, method: str) -> MethodFacts:
        return self.manifest.methods[method]

    def _scored_split(self, test: str) -> ScoredSplit:
        records = self.records
        questions = records.questions(test)
        rows = questions.index.to_numpy()
        if np.array_equal(rows, np.arange(len(rows))):  # A slice copies nothing.
            rows = slice(len(rows))
        return ScoredSplit(
            questions,
            lambda trial, epoch: records.credits(trial, epoch, test)[rows],
            lambda trial, epoch: records.predictions(trial, epoch, test)[rows],
            records.answers,
        )

    @cached_property
    def _replayed(self) -> tuple[pd.DataFrame, dict[tuple[str, str], str]]:
        return replay(
            self.table, {label: self.terms(label) for label in self.methods}, self.manifest.history
        )
