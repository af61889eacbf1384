"""What MLflow shows of a study's result: a run for each method, each pick and the report."""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from study.audit.claims import Claim
from study.audit.rules import HONEST, TEST_SET
from study.audit.scored_split import Key, keys_of
from study.audit.study import Study
from study.record.splits import ID_TEST, VAL, score_name
from study.tracking.client import NOTE, RunKey

REPORT = RunKey("", summary="report")
PICK_TAG = "pick"

_PICKS = {HONEST: "honest", TEST_SET: "test-set"}
_VERDICT_RULES = {"verdict": HONEST, "test_set_verdict": TEST_SET}
NO_VERDICTS = {tag: "" for name in _VERDICT_RULES for tag in (name, f"{name}/sentence")} | {
    NOTE: ""
}

WeightsOf = Callable[[Collection[Key]], Mapping[Key, str]]  # The places of those that are kept.


@dataclass(frozen=True)
class Summary:
    """What a run shows. Its numbers have no steps."""

    key: RunKey
    rows: pd.DataFrame = field(repr=False)  # The epochs whose time it spans.
    values: Mapping[str, float] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)


def of_method(study: Study, method: str, report_link: str) -> Summary:
    picks = study.picks[study.picks["method"] == method]
    values = {}
    for rule, rows in picks.groupby("rule"):
        for name, mean in rows[list(study.record.score_columns)].mean().items():
            values[f"{rule}/{name}"] = mean
    gaps = study.gaps_of(method)
    values |= {f"selection_gap/seed_{row.seed}": row.gap for row in gaps.itertuples()}
    values["selection_gap"] = gaps["gap"].mean()

    tags = dict(NO_VERDICTS)
    if method in study.judged_methods:
        for name, rule in _VERDICT_RULES.items():
            verdict = Claim(study, method, rule).verdict
            tags[name] = verdict.verdict
            tags[f"{name}/sentence"] = verdict.sentence
    tags[NOTE] = _note(study, method, values, tags, report_link)
    for pick in picks.itertuples():
        tags[f"pick/{pick.rule}/seed_{pick.seed}"] = f"{pick.trial}, epoch {pick.epoch}"
    return Summary(RunKey(method), study.candidates(method), values, tags)


def of_picks(study: Study, weights_of: WeightsOf) -> Iterator[Summary]:
    """Yield the honest and the test-set picks, with only the scores that matter most."""
    splits = dict.fromkeys([VAL, ID_TEST, study.test])
    names = [score_name(split, group) for split in splits for group in study.headline_groups]
    picks = study.picks[study.picks["rule"].isin(list(_PICKS))]
    weights = weights_of(keys_of(picks))
    for pick in picks.to_dict("records"):
        kind = _PICKS[pick["rule"]]
        trial = study.trials[pick["trial"]]
        tags = {PICK_TAG: kind, "pick/method": trial.method, "pick/trial": trial.trial}
        tags["pick/seed"] = str(trial.seed)
        tags["weights"] = weights.get((trial.trial, pick["epoch"]), "not kept")
        rows = study.candidates(trial.method)
        yield Summary(
            RunKey("", summary=f"{kind}: {trial.method}, seed {trial.seed}"),
            rows[(rows["trial"] == trial.trial) & (rows["epoch"] <= pick["epoch"])],
            {name: pick[name] for name in names if name in pick},
            tags,
            {**trial.params, "epoch": pick["epoch"]},
        )


def _note(
    study: Study, method: str, values: Mapping[str, float], tags: Mapping[str, str], link: str
) -> str:
    """Return a run's description, in Markdown. A user's words stand only in blocks of code."""
    lines = []
    for rule, kind in _PICKS.items():
        score = values.get(f"{rule}/{study.tested()}", math.nan)
        if not math.isnan(score):
            lines.append(f"{kind.capitalize()} pick: {study.tested()} {study.scale.text(score)}")
    if tags["verdict"]:
        lines.append(f"Verdict: {tags['verdict']}")
        lines.append(f"If chosen on the test set: {tags['test_set_verdict']}")
    return "".join(f"    {line}\n" for line in lines) + f"\n[The whole report]({link})"
