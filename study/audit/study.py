"""A study folder as the audit reads it: candidates, picks and per-question scores. It never writes."""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from study.audit.marks import Marker
from study.audit.rules import RULES, NoPickError, Terms
from study.audit.statistics import ImageBootstrap
from study.store.folder import StudyFolder
from study.store.sighted import BOOKKEEPING, CREDIT_SCALE, TRIAL_COLUMNS, Records, score_columns
from vqa_data.accuracy import USUAL_TYPES, in_display_order
from vqa_data.storage import damaged


class Study:
    """With `blind`, it shows the study as if nothing had been scored against sealed answers."""

    def __init__(self, path: Path, blind: bool = False) -> None:
        self.blind = blind
        self.folder = StudyFolder(path)
        self.records = Records(self.folder)
        self.manifest = self.folder.manifest()
        self.settings = self.manifest.study
        self.name, self.objective = self.settings.name, self.settings.objective
        self.methods = list(self.settings.methods)
        # Trained methods get the strongest colours.
        self.palette = sorted(self.methods, key=lambda label: not self.manifest.methods[label].trains)
        self.splits = list(self.manifest.data.sizes)
        records = self.records.table()  # Read first: every trial in it is then in the progress too.
        if blind:
            records = records.drop(columns=score_columns(records, self.manifest.data.sealed_splits))
        self.progress = self.folder.progress()
        self.trials = {trial.trial: trial for trial in self.progress.trials}
        self.table = self._candidates(records)
        self._questions: dict[str, pd.DataFrame] = {}

    @property
    def is_scored(self) -> bool:
        return bool(self.table["ood_test_all"].notna().any())

    @property
    def unscored_epochs(self) -> int:
        return int(self.table["ood_test_all"].isna().sum())

    @cached_property
    def scores(self) -> list[str]:
        return score_columns(self.table, self.splits)

    @cached_property
    def answer_types(self) -> list[str]:
        """The types that val has, after "all"."""
        present = [name for name in score_columns(self.table, ["val"]) if self.table[name].notna().any()]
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
        return Study(self.folder.retrained.path) if self.folder.retrained.exists and not self.blind else None

    @cached_property
    def bootstrap(self) -> ImageBootstrap:
        """Over the scored questions of `ood_test`."""
        return ImageBootstrap(self.questions("ood_test")["image"])

    @property
    def why_unscored(self) -> str:
        if self.blind:
            return "sealed scores are hidden"
        return "not scored yet; run `goodhart sync`" if len(self.table) else "no epoch has finished"

    def of_type(self, answer_type: str) -> NDArray[np.bool_]:
        """Which of the scored questions of `ood_test` are of this type, or of "all"."""
        return np.asarray((self.questions("ood_test")["answer_type"] == answer_type) | (answer_type == "all"))

    def mean_credits(self, rows: pd.DataFrame) -> NDArray[np.float32]:
        """On `ood_test`, averaged over these candidates."""
        return np.asarray(np.mean([self.credits(row.trial, row.epoch) for row in rows.itertuples()], axis=0))

    def arms(self) -> Iterator[tuple[str, int, pd.DataFrame]]:
        """Each method and seed that has candidates."""
        for (method, seed), candidates in self.table.groupby(["method", "seed"], sort=False):
            yield method, int(seed), candidates

    def terms(self, method: str) -> Terms:
        return Terms(self.objective, self.settings.tolerance, self.manifest.methods[method].published.get("strength"))

    @property
    def picks(self) -> pd.DataFrame:
        """A candidate's row for each method, seed and `rule`, with its `marks`."""
        return self._replayed[0]

    def picked(self, rule: str, method: str | None = None) -> pd.DataFrame:
        picks = self.picks[self.picks["rule"] == rule]
        return picks if method is None else picks[picks["method"] == method]

    def why_no_pick(self, method: str, rule: str) -> str:
        return self._replayed[1].get((method, rule), "no epoch has finished")

    @cached_property
    def gaps(self) -> pd.DataFrame:
        """For each method and seed: what the test-set pick gains on `ood_test`, and its `price` on `id_test`."""
        honest, oracle = (self.picked(rule).set_index(["method", "seed"]) for rule in ("in_domain", "oracle"))
        gained = oracle[self.scores] - honest[self.scores].reindex(oracle.index)
        gaps = {f"gap_{name}": gained[f"ood_test_{name}"] for name in self.answer_types if f"ood_test_{name}" in gained}
        table = pd.DataFrame(
            {"gap": gained[f"ood_test_{self.objective}"], "price": 0 - gained[f"id_test_{self.objective}"], **gaps}
        )
        return table.dropna(subset="gap").reset_index()

    @cached_property
    def controls(self) -> pd.DataFrame:
        """The final epoch of each zero rung that is plain BUTD."""
        plain = [label for label, facts in self.manifest.methods.items() if facts.zero_is_plain]
        rungs = self.final_rungs
        return rungs[(rungs["strength"] == 0) & rungs["method"].isin(plain)]

    @cached_property
    def final_rungs(self) -> pd.DataFrame:
        return self.table[self.table["rung"] & self.table["final"]].sort_values("strength", kind="stable")

    def kept_epoch(self, trial: str, epoch: int) -> int:
        """Of the trial's best and last epochs, whose weights are kept, the nearer to `epoch`."""
        rows = self.table[self.table["trial"] == trial]
        kept = rows["epoch"].max(), rows.loc[rows[f"val_{self.objective}"].idxmax(), "epoch"]
        return int(min(kept, key=lambda other: abs(other - epoch)))

    def questions(self, split: str) -> pd.DataFrame:
        """The split's scored questions with their answers. The index is their row in the stored arrays."""
        if split not in self._questions:
            table = self.folder.questions(split).join(self.records.answers(split))
            wanted = self.settings.questions
            self._questions[split] = table if wanted == "all" else table[table["answer_type"] == wanted]
        return self._questions[split]

    def credits(self, trial: str, epoch: int, split: str = "ood_test") -> NDArray[np.float32]:
        """In points, for each of `questions(split)`."""
        stored, rows = self.records.credits(trial, epoch, split), self.questions(split).index
        return (stored if len(rows) == len(stored) else stored[rows]) * np.float32(100 / CREDIT_SCALE)

    def predictions(self, trial: str, epoch: int, split: str) -> NDArray[np.object_]:
        """For every question of the split, scored or not."""
        return np.array(self.folder.answers(), object).take(self.folder.trial(trial).predictions(epoch)[split])

    def _candidates(self, records: pd.DataFrame) -> pd.DataFrame:
        if not set(TRIAL_COLUMNS) <= set(records.columns) or not set(records["trial"].unique()) <= self.trials.keys():
            raise damaged(self.records.table_file, ValueError("it does not match progress.json"))
        if not {trial.method for trial in self.trials.values()} <= set(self.methods) <= self.manifest.methods.keys():
            raise damaged(self.folder.manifest_file, ValueError("it does not list the trials' methods"))
        types = dict.fromkeys([*USUAL_TYPES, self.objective])
        usual = [f"{split}_{name}" for split in self.splits for name in types] + ["val_balanced"]
        table = records.assign(**{name: np.nan for name in usual if name not in records})
        order = {name: place for place, name in enumerate(self._in_order())}
        last_epochs = {label: entry.epochs for label, entry in self.settings.methods.items()}
        table = table.assign(
            order=table["trial"].map(order),
            rung=table["trial"].isin([name for name, trial in self.trials.items() if trial.rung]),
            final=table["epoch"] == table["method"].map(last_epochs),
        )
        return table.sort_values(["order", "epoch"]).drop(columns="order").reset_index(drop=True)

    def _in_order(self) -> list[str]:
        trials = sorted(
            self.trials.values(), key=lambda trial: (self.methods.index(trial.method), trial.seed, trial.number)
        )
        return [trial.trial for trial in trials]

    @cached_property
    def _replayed(self) -> tuple[pd.DataFrame, dict[tuple[str, str], str]]:
        chosen: list[tuple[int, str, list[str]]] = []
        reasons = {}
        for method, seed, candidates in self.arms():
            marker = Marker(self.manifest, self.trials, method, seed, candidates, self.terms(method))
            for name, rule in RULES.items():
                try:
                    row = rule.choose(candidates, self.terms(method))
                    chosen.append((row, name, marker.marks(name, row)))
                except NoPickError as reason:
                    reasons[method, name] = self.why_unscored if rule.reads_test else str(reason)
        picks = self.table.loc[[row for row, _, _ in chosen]].drop(columns=BOOKKEEPING).reset_index(drop=True)
        rules, marks = ([pick[part] for pick in chosen] for part in (1, 2))
        return picks.assign(rule=pd.Series(rules, dtype="str"), marks=pd.Series(marks, dtype=object)), reasons
