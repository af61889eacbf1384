"""The records give the scores that the predictions earn."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from study.errors import InputError
from study.scoring.answers import subsets_of
from study.scoring.free_answers import FreeAnswers
from study.scoring.imported import progress_of, rows_of
from study.scoring.scorer import Row
from study.scoring.scores import Credits, earned, sealed_scores, val_scores
from study.store.imported import ImportedFiles
from study.store.manifest import Imported
from study.store.records import Records
from study.store.sighted import answer_table
from study.verification.findings import Findings
from study.verification.trials import Rows
from vqa_data.checksums import DamagedError
from vqa_data.dataset import DataSet
from vqa_data.sealed import SealedAnswers

_ROUNDING = 0.25  # Points. A credit is stored as a byte.


class ScoreCheck:
    """Without the data set or its sealed answers, it checks what it can."""

    def __init__(self, found: Findings, data: DataSet | None, sealed: SealedAnswers | None) -> None:
        self._found, self._data, self._sealed = found, data, sealed
        self._records = Records(found.folder.path)
        self._manifest, self._sighted = self._records.manifest, self._records.sighted
        self._stored = {
            (row["trial"], row["epoch"]): row for row in self._records.table.to_dict("records")
        }

    def of_trials(self, rows: Rows) -> None:
        found, sealed, stored, study = self._found, self._sealed, self._stored, self._manifest.study
        if stored.keys() != rows.keys():
            problem = f"has {len(stored):,} epochs, and the trials have {len(rows):,}"
            raise found.stale(self._sighted.table_file, problem)
        scored = {key for key, row in stored.items() if not math.isnan(row["id_test_all"])}
        counted, val = (
            self._counted_rows() if scored else {},
            self._data.labels("val") if self._data else None,
        )
        for key, expected in rows.items():
            with found.noting():
                files, epoch = found.folder.trial(key[0]), key[1]
                predictions, credits = files.predictions(epoch) if val else {}, {}
                if val and (
                    name := _differing(expected, val_scores(val, predictions["val"], study))
                ):
                    raise DamagedError(
                        files.record(epoch),
                        f"has a {name} that its predictions do not",
                        files.remedy,
                    )
                if sealed and key in scored:
                    credits = earned(sealed, predictions)
                    asked = {
                        split: labels.rows(study.questions)
                        for split, labels in sealed.labels.items()
                    }
                    expected = expected | sealed_scores(
                        self._manifest.data, sealed, credits, predictions, asked
                    )
                self._compare(expected, credits, counted if key in scored else {})
        if self._data:
            which = "val and test score" if sealed else "val score"
            found.checked.append(f"The data set, and every {which} again from the predictions.")
        if len(scored) < len(stored):
            found.unknown.append(f"{len(stored) - len(scored):,} epochs have no test scores yet.")

    def of_imports(self, imported: Imported) -> None:
        found, data, sealed = self._found, self._data, self._sealed
        is_listed = len(self._stored) == len(ImportedFiles(found.folder).checkpoints)
        if not is_listed or self._records.progress != progress_of(self._sighted.table()):
            raise found.stale(self._sighted.table_file, "does not list the imported checkpoints")
        counted = {split: rows for split, rows in self._counted_rows().items() if len(rows)}
        answers = FreeAnswers(data, sealed, imported.normalise) if data and sealed else None
        for expected, credits in rows_of(found.folder, answers):
            self._compare(expected, credits, counted)
        again = ", and every score again from the predictions" * bool(sealed)
        found.checked.append(f"{len(self._stored):,} imported checkpoints{again}.")

    def _compare(self, expected: Row, credits: Credits, counted: Mapping[str, Any]) -> None:
        trial, epoch = expected["trial"], expected["epoch"]
        row = self._stored.get((trial, epoch), {})
        if name := _differing(row, expected):
            raise self._found.stale(
                self._sighted.table_file, f"has a wrong {name} for {trial}, epoch {epoch}"
            )
        for split, places in counted.items():
            kept = self._sighted.credits(trial, epoch, split)
            is_right = not credits or np.allclose(kept, 100 * credits[split], atol=_ROUNDING)
            if not is_right or (
                len(places) and abs(kept[places].mean() - row[f"{split}_all"]) > _ROUNDING
            ):
                raise self._found.stale(
                    self._sighted.credits_file(trial, epoch).path, "does not give its scores"
                )

    def _counted_rows(self) -> dict[str, Any]:
        """Of each sealed split, once the study's copy of the answers has been checked."""
        if not self._records.has_credits:
            return {}
        sighted, sealed, manifest = self._sighted, self._sealed, self._manifest
        if not (seal := sighted.seal()) or manifest.seal not in (None, seal):
            raise self._found.stale(
                sighted.path / "seal.json", "is missing, or names other answers"
            )
        if sealed and sealed.fingerprint != seal:
            raise InputError(
                f"{self._found.folder.path} was scored with other sealed answers. Name those with --sealed."
            )
        if manifest.version and not sighted.split_check():
            raise self._found.stale(sighted.path / "split_check.json", "is missing")
        kept = sighted.subsets()
        is_listed = {*kept.slices, *kept.pairs} == {*manifest.data.slices, *manifest.data.pairs}
        if not is_listed or (sealed and kept != subsets_of(sealed)):
            raise self._found.stale(
                sighted.path / "subsets.json", "does not hold the data set's slices and pairs"
            )
        for split, labels in sealed.labels.items() if sealed else ():
            if not sighted.answers(split).equals(answer_table(labels)):
                raise self._found.stale(
                    sighted.path / "answers", f"does not hold the answers of {split}"
                )
        return {
            split: self._records.questions(split).index.to_numpy()
            for split in manifest.data.sealed_splits
        }


def _differing(found: Mapping[str, Any], expected: Mapping[str, Any]) -> str | None:
    for name, value in expected.items():
        other = found.get(name)
        if isinstance(value, float) and isinstance(other, float) and not math.isnan(value):
            if not math.isclose(value, other, rel_tol=0, abs_tol=1e-6):
                return name
        elif value != other and not (pd.isna(value) and pd.isna(other)):
            return name
    return None
