"""A record as seen from one test set: its candidates, its picks and its gaps."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property
from numbers import Real
from typing import Any

import pandas as pd

from study.audit import selection
from study.audit.cautions import Cautions
from study.audit.comparison import Comparisons
from study.audit.picks import Picker, Picks
from study.audit.rules import RULES, Terms
from study.audit.scale import POINTS, Scale
from study.audit.scored_split import ScoredSplit
from study.audit.task import ANY, Task
from study.errors import InputError, one_of, suggestion
from study.record.record import Record
from study.record.splits import BALANCED, ID_TEST, OOD_TEST, VAL, WHOLE, score_name
from study.record.trials import TrialFacts

_MOST_GROUPS = 20


class Study:
    """The way in to the audit. It works each result out when it is first asked for.

    A `baseline` or a `margin` that is given here takes the place of the study's own.
    """

    def __init__(
        self,
        record: Record,
        task: Task = ANY,
        test: str = OOD_TEST,
        baseline: str | None = None,
        margin: float | None = None,
    ) -> None:
        self.record = record
        self.task = task
        self.test = test

        self.info = record.info
        self.progress = record.progress
        self.trials = record.trials
        self.table = record.candidates
        self.settings = record.info.study
        self.name = self.settings.name
        self.objective = self.settings.objective
        self.methods = list(self.info.methods)
        self.words = task.words

        self.baseline = self.info.baseline
        if baseline is not None:
            self.baseline = one_of("method", baseline, self.methods)
        if test not in record.test_sets:
            hint = suggestion(test, record.test_sets)
            raise InputError(f"{self.name} has no test set '{test}'. {hint}")

        self._scales: dict[str, Scale] = {}
        self.scale = self.scale_of(test)
        self.val_scale = self.scale_of(VAL)
        self.in_domain_scale = self.scale_of(ID_TEST)
        self.margin = self.planned_margin if margin is None else _checked(margin, self.scale)

        self.comparisons: Comparisons = Comparisons(self)
        self.cautions: Cautions = Cautions(self)
        self._picked: dict[tuple[str, str | None], pd.DataFrame] = {}

    # What the study is.

    @property
    def data_description(self) -> str:
        return self.task.describe_data(self.record)

    @property
    def planned_margin(self) -> float:
        return self.scale.usual_margin if self.settings.margin is None else self.settings.margin

    @property
    def in_domain_margin(self) -> float:
        """The margin, if the in-domain score is in the test set's unit. Otherwise its usual one."""
        scale = self.in_domain_scale
        if scale.is_percentage != self.scale.is_percentage:
            return scale.usual_margin
        is_same_unit = scale.is_percentage or scale.metric == self.scale.metric
        return self.margin if is_same_unit else scale.usual_margin

    @property
    def tests(self) -> list[str]:
        """The test sets that are not in-domain."""
        return [name for name in self.record.test_sets if name != ID_TEST]

    @cached_property
    def groups(self) -> list[str]:
        """The whole, and then the groups that val has scores for."""
        scored = {
            measure
            for name, (split, measure) in self.record.score_columns.items()
            if split == VAL and measure != BALANCED and self.table[name].notna().any()
        }
        usual = [group for group in self.task.group_order if group == WHOLE or group in scored]
        others = sorted(scored.difference(usual))
        if len(others) > _MOST_GROUPS:  # A column for each would bury the result.
            others = [group for group in others if group == self.objective]
        return [*usual, *others]

    @cached_property
    def headline_groups(self) -> list[str]:
        shown = {WHOLE, self.objective, *self.task.headline_groups}
        return [group for group in self.groups if group in shown]

    @cached_property
    def judged_methods(self) -> list[str]:
        """The methods that get a verdict: those that train, except for the baseline."""
        methods = self.info.methods
        return [label for label in methods if label != self.baseline and methods[label].trains]

    @cached_property
    def tested_methods(self) -> list[str]:
        """The methods that a verdict is corrected for. A control claims nothing, and is not one."""
        return [label for label in self.judged_methods if not self.task.is_control(self, label)]

    @cached_property
    def linked(self) -> "Study | None":
        """The same ladders, retrained on other data."""
        return Study(self.record.linked, self.task) if self.record.linked else None

    # The columns of its scores. Each is of the objective, unless a group is named.

    def on_val(self, group: str | None = None) -> str:
        return score_name(VAL, group or self.objective)

    def in_domain(self, group: str | None = None) -> str:
        return score_name(ID_TEST, group or self.objective)

    def tested(self, group: str | None = None) -> str:
        return score_name(self.test, group or self.objective)

    @property
    def metric(self) -> str:
        """What the test set's scores are called, such as "accuracy"."""
        return self.scale.metric

    def scale_of(self, split: str) -> Scale:
        if split not in self.info.splits:
            return POINTS
        if split not in self._scales:
            scores = self.table.get(score_name(split), pd.Series(dtype=float))
            self._scales[split] = Scale.of(self.record.described(split), scores)
        return self._scales[split]

    def scale_of_column(self, score: str) -> Scale:
        split, _ = self.record.score_columns.get(score, (self.test, WHOLE))
        return self.scale_of(split)

    def merit(self, rows: pd.DataFrame, score: str) -> pd.Series:
        """Return a column of scores, turned so that higher is better."""
        return self.scale_of_column(score).sign * rows[score]

    @property
    def front_signs(self) -> tuple[int, int]:
        """The signs of a front's two axes."""
        return self.in_domain_scale.sign, self.scale.sign

    # How far it is scored.

    @cached_property
    def unscored_epochs(self) -> int:
        return int(self.table[self.tested(WHOLE)].isna().sum())

    @property
    def is_scored(self) -> bool:
        return self.unscored_epochs < len(self.table)

    @property
    def why_unscored(self) -> str:
        if self.record.is_blind:
            return "sealed scores are hidden"
        if self.table.empty:
            return "no epoch has finished"
        return "not scored yet; run `goodhart sync`"

    @cached_property
    def split(self) -> ScoredSplit | None:
        """The test set example by example, or None if the record has scores alone."""
        return ScoredSplit(self.record, self.test) if self.record.has_outcomes(self.test) else None

    # Its candidates.

    def candidates(self, method: str, strength: float | None = None) -> pd.DataFrame:
        """Return a method's checkpoints, or those of its rung at one `strength`.

        In a seed without a ladder, every trial that has this strength counts.
        """
        rows = self.table[self.table["method"] == method]
        if strength is None:
            return rows
        has_ladder = rows["seed"].isin(rows.loc[rows["rung"], "seed"])
        return rows[(rows["rung"] | ~has_ladder) & (rows["strength"] == strength)]

    def checkpoint(self, trial: str, epoch: int) -> pd.Series:
        return self.table[(self.table["trial"] == trial) & (self.table["epoch"] == epoch)].iloc[0]

    def timed_out(self, method: str) -> tuple[int, int]:
        """Return how many of a method's trials were cut short for time, and how many it has."""
        states = [trial.state for trial in self.trials.values() if trial.method == method]
        return states.count("timed_out"), len(states)

    def trials_among(self, candidates: pd.DataFrame) -> list[TrialFacts]:
        return [self.trials[name] for name in candidates["trial"].unique()]

    def strengths(self, method: str) -> list[float]:
        """Return the strengths that were planned for a method, or that it tried."""
        planned = self.settings.methods[method].ladder or []
        return sorted({*planned, *self.candidates(method)["strength"].dropna()})

    @cached_property
    def final_rungs(self) -> pd.DataFrame:
        rungs = self.table[self.table["rung"] & self.table["final"]]
        return rungs.sort_values("strength", kind="stable")

    def rungs(self, method: str, strength: float | None = None) -> pd.DataFrame:
        """Return the scored final epochs of a method's rungs, by seed."""
        rungs = self.final_rungs[self.final_rungs["method"] == method]
        if strength is not None:
            rungs = rungs[rungs["strength"] == strength]
        return rungs.dropna(subset=self.tested(WHOLE)).set_index("seed")

    # Its picks.

    @cached_property
    def picker(self) -> Picker:
        return Picker(self.record)

    @cached_property
    def all_picks(self) -> Picks:
        return self.picker.pick_all({label: self.terms(label) for label in self.info.methods})

    @property
    def picks(self) -> pd.DataFrame:
        """A candidate's row for each method, seed and `rule`, with its `marks`."""
        return self.all_picks.table

    @cached_property
    def _rows_of(self) -> Mapping[Any, Any]:
        """The places in `picks` of each rule and method."""
        return dict(self.picks.groupby(["rule", "method"]).indices)

    def picked(self, rule: str, method: str | None = None) -> pd.DataFrame:
        """Return the rows of `picks` for one rule, and perhaps one method."""
        if (rule, method) not in self._picked:
            if method is None:
                self._picked[rule, method] = self.picks[self.picks["rule"] == rule]
            else:
                self._picked[rule, method] = self.picks.take(self._rows_of.get((rule, method), []))
        return self._picked[rule, method].copy(deep=False)

    def picked_in_rung(self, rule: str, method: str, strength: float | None) -> pd.DataFrame:
        """Return the picks if the method had only this rung, and that were the published one.

        Without a `strength`, all of its candidates count.
        """
        candidates = self.candidates(method, strength)
        by_pick = self.picker.each_seed(rule, candidates, self.terms(method, strength))
        return candidates.loc[list(by_pick)]

    def why_no_pick(self, method: str, rule: str) -> str:
        if RULES[rule].reads_test and not self.is_scored:
            return self.why_unscored
        return self.all_picks.why_none.get((method, rule), "no epoch has finished")

    def terms(self, method: str, strength: float | None = None) -> Terms:
        """Return what the rules must know of a method. A `strength` replaces the published one."""
        published = self.info.methods[method].published
        terms = Terms(
            val=self.on_val(),
            tested=self.tested(),
            tolerance=self.settings.tolerance,
            published=published,
            val_sign=self.val_scale.sign,
            test_sign=self.scale.sign,
        )
        if strength is None or published is None:
            return terms
        return replace(terms, published={"strength": strength})

    # What choosing on the test set adds.

    @cached_property
    def gaps(self) -> pd.DataFrame:
        return selection.gaps(self)

    def gaps_of(self, method: str) -> pd.DataFrame:
        return self.gaps[self.gaps["method"] == method]

    @cached_property
    def gap_parts(self) -> list[selection.GapParts]:
        return selection.gap_parts(self)


def _checked(margin: float, scale: Scale) -> float:
    most = 100 if scale.is_percentage else math.inf
    if not (isinstance(margin, Real) and 0 <= margin <= most and math.isfinite(margin)):
        allowed = "of points from 0 to 100" if scale.is_percentage else "from 0 up"
        raise InputError(f"The margin is a number {allowed}, and not {margin!r}.")
    return margin
