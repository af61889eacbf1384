"""Whether models look where the cues point, by Shrestha et al.'s measures."""

from collections.abc import Sequence

import pandas as pd

from study.audit.study import Study
from study.report.document import SEEDS, Cell, Table, mean, seeds
from study.report.sections.picks import score

NOT_PROBED = "not probed at its own epoch, or no test question has a cue"


def grounding(study: Study, method: str, rule: str) -> pd.DataFrame:
    """`cpig` and `spearman` by seed and cue set: the method's own or, if it uses none, each."""
    own = study.manifest.methods[method].cue_set
    picks = study.picked(rule, method).set_index("seed")
    probes = study.probes(picks)
    rows = [
        (method, seed, name, found.cpig, found.spearman)
        for seed, probe in probes.items()
        for name, found in probe.grounding.items()
        if own in (None, name) and len(probes) == len(picks)
    ]
    return pd.DataFrame(rows, columns=["method", "seed", "cue_set", "cpig", "spearman"]).astype(
        {"cpig": float, "spearman": float}
    )


def grounding_table(study: Study, rule: str, methods: Sequence[str]) -> Table:
    rows: list[list[Cell]] = []
    for method in (label for label in methods if study.manifest.methods[label].trains):
        own_rule = "in_domain" if method == study.baseline else rule
        picks, measured = study.picked(own_rule, method), grounding(study, method, own_rule)
        accuracy = [
            score(study, picks, split, study.objective, study.why_no_pick(method, own_rule))
            for split in ("train", study.test)
        ]
        why_not = NOT_PROBED if study.manifest.data.cue_sets else "the data set has no cues"
        for name, own in list(measured.groupby("cue_set")) or [("", measured)]:
            cells = [mean(own["cpig"], why_not, ".1f"), mean(own["spearman"], why_not, ".3f")]
            rows.append([method, own_rule, seeds(len(picks)), *accuracy, name, *cells])
    return Table(
        "grounding",
        "Training accuracy and grounding",
        "CPIG is the percentage of correct test answers whose most sensitive region is not among the three that "
        "the cues rank highest; lower is better. Spearman is the rank correlation of sensitivity with the cues. Both "
        f"need the pick's own weights, and are missing unless every seed's were kept. {SEEDS}",
        [
            "Method",
            "Rule",
            "Seeds",
            f"train {study.objective}",
            f"{study.test} {study.objective}",
            "Cue set",
            "CPIG",
            "Spearman",
        ],
        rows,
    )
