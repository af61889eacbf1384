"""Imported runs become records."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from rich.progress import Progress as Bar

from study.scoring.answers import check_seal, keep_answers, note_seal
from study.scoring.free_answers import FreeAnswers
from study.scoring.scorer import Row
from study.scoring.scores import Credits
from study.store.folder import StudyFolder
from study.store.imported import ImportedFiles
from study.store.progress import Progress, TrialFacts
from study.store.sighted import SightedFiles


def rows_of(folder: StudyFolder, answers: FreeAnswers | None) -> Iterator[tuple[Row, Credits]]:
    """Each checkpoint's record. Imported predictions are scored only with `answers`."""
    files, imported = ImportedFiles(folder), folder.manifest().imported
    texts = np.array(files.answers(), object)
    for row in (
        files.checkpoints.drop(columns="given_name").assign(origin="import").to_dict("records")
    ):
        scores, credits = (
            answers.score(files.predictions(row["trial"], row["epoch"]), texts)
            if answers
            else ({}, {})
        )
        row |= scores
        if imported and imported.val_as_id_test:
            val = [name for name in row if name.startswith("val_") and name != "val_balanced"]
            row |= {name.replace("val", "id_test", 1): row[name] for name in val}
        yield row, credits


def derive(folder: StudyFolder, answers: FreeAnswers | None, bar: Bar) -> None:
    """Makes everything that follows from `imported/`. Predictions need their `answers`."""
    data, sighted, rows = folder.manifest().data, SightedFiles(folder), []
    if answers:
        check_seal(folder, answers.sealed)
        note_seal(folder, answers.sealed)
        folder.copy_open_data(answers.data, "all")
        keep_answers(folder, answers.data, answers.sealed)
    for row, credits in bar.track(
        rows_of(folder, answers), len(ImportedFiles(folder).checkpoints), description="Scoring"
    ):
        rows.append(row)
        if credits:
            sighted.write_credits(row["trial"], row["epoch"], credits)
    table = pd.DataFrame(rows)
    folder.write_progress(progress_of(table))
    sighted.write_table(table, [*data.sizes, *data.slices], data.pairs)


def progress_of(table: pd.DataFrame) -> Progress:
    """Trials are rungs where those of a method and seed differ in nothing but strength."""
    epochs: dict[tuple[str, int, str], list[tuple[dict[str, Any], float]]] = {}
    for row in table.itertuples():
        epochs.setdefault((row.method, row.seed, row.trial), []).append(
            (json.loads(row.params), row.val_all)
        )
    groups: dict[tuple[str, int], list[TrialFacts]] = {}
    for (method, seed, name), rows in epochs.items():
        group, params = groups.setdefault((method, seed), []), [own for own, _ in rows]
        constant = {
            key: value
            for key, value in params[0].items()
            if all(own.get(key) == value for own in params)
        }
        group.append(
            TrialFacts(
                trial=name,
                method=method,
                seed=seed,
                number=len(group),
                origin="import",
                rung=False,
                params=constant,
                revision=0,
                state="complete",
                value=max(score for _, score in rows),
            )
        )
    for group in groups.values():
        rest = {json.dumps(trial.params | {"strength": None}, sort_keys=True) for trial in group}
        is_ladder = (
            len(rest) == max(Counter(trial.params.get("strength") for trial in group).values()) == 1
        )
        for trial in group:
            trial.rung = is_ladder
    return Progress(
        [trial for group in groups.values() for trial in group], len(epochs), finished=True
    )
