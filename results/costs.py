"""How much training the papers' own experiments take, counted from their presets."""

from results.writing import figure, table
from search_spaces.catalog import space_of
from search_spaces.schema import VqaStudyFile, load_study
from study.report.document import number
from study.settings.schema import Entry

_SHARE_WITH_CUES = 0.09  # Of VQA-CP, by Shrestha et al., for HINT.
_VQA_CP_TRAIN = 422_183  # Less the two hold-outs.


@figure
def costs() -> str:
    rows = []
    for preset in ("teney-2020", "shrestha-2020"):
        study, _ = load_study(preset)
        seeds = len(study.seeds)
        trials = seeds * sum(len(entry.ladder or []) or 1 for entry in study.methods.values())
        passes = seeds * _passes_in_a_seed(study)
        steps = round(passes * _VQA_CP_TRAIN / study.model.batch_size, -3)
        rows.append(
            [f"`{preset}`", *(number(count, "", ",.0f") for count in (trials, passes, steps))]
        )
    return table(["Preset", "Trials", "Passes over `train`", "Optimiser steps"], rows)


def _passes_in_a_seed(study: VqaStudyFile) -> float:
    """Count the passes over the training set. The `butd` entry is a copy of the pretraining."""
    passes = float(study.pretrain.epochs or 0)
    for label, entry in study.methods.items():
        method = entry.method or label
        epochs = entry.epochs or space_of(method).epochs or 0
        passes += len(entry.ladder or []) * epochs * _share_of_train(method, entry)
    return passes


def _share_of_train(method: str, entry: Entry) -> float:
    """Return the share of the training set that one epoch goes through."""
    if method == "zero_out":
        return float(entry.params.get("fraction", 0.01))
    if method in ("hint", "scr") and entry.params.get("train_on") != "all":
        return _SHARE_WITH_CUES
    return 1
