"""Paired comparisons of two sets of picks, seed with seed."""

from dataclasses import dataclass

import pandas as pd

from study.audit.scored_split import ScoredSplit
from study.audit.statistics import Estimate, over_seeds, overlap, welch
from study.audit.study import Study
from study.store.sighted import Probe


@dataclass(frozen=True)
class Comparison:
    """Of the test split, on the study's objective: the first less the second."""

    seeds: Estimate | None
    images: Estimate | None
    welch_p: float | None
    overlap: float


def by_seed(study: Study, rows: pd.DataFrame) -> pd.DataFrame:
    """The scored ones among at most one row a seed."""
    return rows.dropna(subset=study.tested("all")).set_index("seed")


def paired(first: pd.DataFrame, second: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    seeds = first.index.intersection(second.index)
    return first.loc[seeds], second.loc[seeds]


def compare(split: ScoredSplit, objective: str, first: pd.DataFrame, second: pd.DataFrame) -> Comparison | None:
    """Takes rows `by_seed`. None if they share no seed."""
    first, second = paired(first, second)
    counted = split.of_type(objective)
    if first.empty or not counted.any():
        return None
    ones, others = split.credits_of(first), split.credits_of(second)
    return Comparison(
        seeds=over_seeds((ones - others)[:, counted].mean(axis=1, dtype=float)),
        images=split.bootstrap.mean(ones.mean(axis=0) - others.mean(axis=0), counted),
        welch_p=welch(ones.mean(axis=0)[counted], others.mean(axis=0)[counted]),
        overlap=overlap(ones[:, counted], others[:, counted]),
    )


def reference(study: Study, method: str) -> pd.DataFrame:
    """What a method's gain is measured from: the baseline's honest pick or, failing that, its own zero rung."""
    if study.baseline:
        return by_seed(study, study.picked("in_domain", study.baseline))
    return by_seed(study, study.controls[study.controls["method"] == method])


def probes(study: Study, rows: pd.DataFrame) -> dict[int, Probe]:
    """By seed, for the rows' trials at the nearest epoch whose weights were kept."""
    found = {
        seed: study.records.sighted.probe(row.trial, study.kept_epoch(row.trial, row.epoch))
        for seed, row in rows.iterrows()
    }
    return {seed: probe for seed, probe in found.items() if probe}


def rung(study: Study, method: str, strength: float | None) -> pd.DataFrame:
    """Its final epochs, `by_seed`."""
    rungs = study.final_rungs[study.final_rungs["method"] == method]
    return by_seed(study, rungs if strength is None else rungs[rungs["strength"] == strength])


def cue_variants(study: Study, method: str) -> dict[str, str]:
    """The entries that differ from this one in nothing but their kind of cues, by that kind."""

    def identity(label: str) -> object:
        facts = study.manifest.methods[label]
        return facts.name, facts.settings | {"cues": None}, study.settings.methods[label].epochs

    siblings = [label for label in study.methods if identity(label) == identity(method)]
    return {study.manifest.methods[label].settings.get("cues", ""): label for label in siblings}
