"""Whether models look where the cues point, by Shrestha et al.'s measures."""

from collections.abc import Sequence

import pandas as pd

from goodhart.vqa.details import traits_of
from goodhart.vqa.probes import probes_of
from goodhart.vqa.report.data_set import data_of
from study.audit.rules import HONEST
from study.audit.scale import Style
from study.audit.study import Study
from study.record.splits import TRAIN
from study.report import columns
from study.report.document import SEEDS, Cell, Column, Table, mean, seeds
from study.report.sections.picks import pick_score

NOT_PROBED = "not probed at its own epoch, or no test question has a cue"


def grounding(study: Study, method: str, rule: str) -> pd.DataFrame:
    """Return the `cpig` and `spearman` of a method's picks, by `seed` and `cue_set`.

    A method is held to its own cue set or, if it uses none, to each. There are no rows unless every
    seed's pick was probed.
    """
    picks = study.picked(rule, method).set_index("seed")
    probes = probes_of(study.record, picks)
    rows = []
    if probes and len(probes) == len(picks):
        own_cue_set = traits_of(study.info.methods[method]).cue_set
        for seed, probe in probes.items():
            for cue_set, measured in probe.grounding.items():
                if own_cue_set in (None, cue_set):
                    rows.append((method, seed, cue_set, measured.cpig, measured.spearman))
    table = pd.DataFrame(rows, columns=["method", "seed", "cue_set", "cpig", "spearman"])
    return table.astype({"cpig": float, "spearman": float})


def grounding_table(study: Study, rule: str, methods: Sequence[str]) -> Table:
    rows = []
    for method in methods:
        if study.info.methods[method].trains:
            rows += _rows_of(study, method, HONEST if method == study.baseline else rule)
    return Table(
        "grounding",
        "Training accuracy and grounding",
        "CPIG is the percentage of correct test answers whose most sensitive region is not among "
        "the three that the cues rank highest; lower is better. Spearman is the rank correlation "
        "of sensitivity with the cues. Both need the pick's own weights, and are missing unless "
        f"every seed's were kept. {SEEDS}",
        [
            columns.METHOD,
            columns.RULE,
            columns.SEEDS,
            columns.score(study, TRAIN, study.objective),
            columns.score(study, study.test, study.objective),
            Column("cue_set", "Cue set"),
            Column("cpig", "Right from a wrong region, % (CPIG)"),
            Column("spearman", "Rank correlation with the cues"),
        ],
        rows,
    )


def _rows_of(study: Study, method: str, rule: str) -> list[list[Cell]]:
    """Return a method's row for each cue set, or one row that says why it was not measured."""
    leading: list[Cell] = [
        method,
        rule,
        seeds(len(study.picked(rule, method))),
        pick_score(study, method, rule, TRAIN, study.objective),
        pick_score(study, method, rule, study.test, study.objective),
    ]
    data = data_of(study)
    why_not = NOT_PROBED if data and data.cue_sets else "the data set has no cues"

    measured = grounding(study, method, rule)
    rows = []
    for cue_set in sorted(set(measured["cue_set"])) or [""]:
        by_seed = measured[measured["cue_set"] == cue_set]
        cpig = mean(by_seed["cpig"], why_not)
        spearman = mean(by_seed["spearman"], why_not, Style(".3f", -1, 1))
        rows.append([*leading, cue_set, cpig, spearman])
    return rows
