"""`verify`: whether a study's record is whole, and agrees with itself and with the data. It never writes there."""

import math
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from search_spaces.loading import load_study
from study.audit.rules import RULES
from study.audit.study import Study
from study.commands.finding import data_of
from study.probes.wanted import unprobed
from study.scoring.answers import subsets_of
from study.scoring.free_answers import FreeAnswers
from study.scoring.imported import progress_of, rows_of
from study.scoring.scorer import Row, open_row
from study.scoring.scores import Credits, earned, sealed_scores, val_scores
from study.search.history import optuna_silenced, read_history
from study.store.folder import StudyFolder
from study.store.imported import ImportedFiles
from study.store.manifest import Imported, Manifest
from study.store.progress import Progress
from study.store.records import Records
from study.store.sighted import SightedFiles, answer_table
from study.store.trials import StoredTrials
from trainables.training.source import read_source
from trainables.training.trial_files import Epoch, TrialFiles, kept_weights
from vqa_data.checksums import DamagedError
from vqa_data.dataset import DataSet
from vqa_data.errors import InputError
from vqa_data.sealed import SealedAnswers

_PROBLEMS_SHOWN = 10
_ROUNDING = 0.25  # Points. A credit is stored as a byte.


def verify(path: Path, data_in: str | None = None, sealed_in: Path | None = None) -> list["Verification"]:
    """Of a study and its retraining, with the data set if that can be found."""
    folder = StudyFolder(path)
    if not folder.has_traces:
        folder.manifest()
    if folder.is_busy():
        raise InputError(f"{path} is running, so its files are changing. Wait for it, or stop it.")
    with tempfile.TemporaryDirectory() as scratch:
        found = [_with_data(folder, data_in, sealed_in, Path(scratch))]
        if folder.retrained.exists:
            found.append(_with_data(folder.retrained, None, None, Path(scratch)))
    return found


def refuse(problems: Sequence[InputError]) -> None:
    if problems:
        more = ["`goodhart verify` lists the rest."] * (len(problems) > _PROBLEMS_SHOWN)
        raise InputError("\n".join([*map(str, problems[:_PROBLEMS_SHOWN]), *more]))


def _with_data(folder: StudyFolder, data_in: str | None, sealed_in: Path | None, scratch: Path) -> "Verification":
    data = sealed = problem = None
    try:
        if not folder.manifest().data.fingerprint:  # Scores were imported, without a data set.
            return Verification(folder, None, None)
        data = data_of(folder, data_in, scratch)
        data.verify(everything=True)
        sealed = SealedAnswers(data, sealed_in)
    except DamagedError:
        pass  # The manifest, which the verification reports.
    except InputError as error:
        if (data_in and not data) or (sealed_in and not sealed_in.is_dir()):
            raise
        problem = error
    is_damaged = data is not None and (sealed_in is not None or _is_there_but_wrong(data))
    verification = Verification(folder, None if problem and is_damaged else data, sealed)
    if problem and is_damaged:
        verification.problems.insert(0, problem)
    elif problem:
        verification.unknown.append(f"The test scores were not recomputed: {problem} `--data` names the data set.")
    return verification


def _is_there_but_wrong(data: DataSet) -> bool:
    """Whether a failure is more than the absence of the sealed answers."""
    try:
        data.verify(everything=True)
    except InputError:
        return True
    return (data.path / "sealed").exists()


class Verification:
    """`problems` make the record unsound. `unknown` says what could not be checked, and `checked` what was."""

    def __init__(
        self, folder: StudyFolder, data: DataSet | None, sealed: SealedAnswers | None, weights: bool = True
    ) -> None:
        self.folder, self._data, self._sealed, self._sighted = folder, data, sealed, SightedFiles(folder)
        self.problems: list[InputError] = []
        self.unknown: list[str] = []
        self.checked: list[str] = []
        self.manifest: Manifest | None = None
        self.picks = pd.DataFrame()
        with self._noting():
            self.manifest = self._manifest = folder.manifest()
            self._weights = weights and "weights" not in self._manifest.left_out
            self._check_manifest()
            self._check_code()
            progress = folder.progress()
            if self._manifest.imported:
                self._check_imported(self._manifest.imported, progress)
                return
            self._check_journal(progress)
            self._check_files()
            rows = self._check_trials(progress)
            if not self.problems:  # Each later step would only repeat them.
                self._check_scores(Records(folder.path), rows)
            if not self.problems:
                self._check_picks(progress, with_probes=weights)

    @contextmanager
    def _noting(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            if str(error) not in map(str, self.problems):
                self.problems.append(error)

    def _stale(self, path: Path, problem: str) -> DamagedError:
        return DamagedError(path, problem, self.folder.sync_remedy)

    def _check_manifest(self) -> None:
        folder, manifest = self.folder, self._manifest
        if manifest.version is None:
            self.unknown.append(
                "The study began in format 1, which did not record checksums, the product's version, the code or the "
                "device. Those of its earlier trials are unknown."
            )
        with self._noting():
            if (manifest.version or manifest.starts) and folder.spare_manifest() != manifest:
                raise self._stale(folder.manifest_file, "differs from its spare copy")
        try:
            is_same = load_study(folder.study_file)[0] == manifest.study
        except InputError:
            is_same = False
        if not is_same:
            self.problems.append(self._stale(folder.study_file, "is not the study file that was run"))

    def _check_code(self) -> None:
        for reference, expected in self._manifest.code.items():
            try:
                found = read_source(reference, [self.folder.code]).hash
            except (SyntaxError, ValueError):
                found = None
            if found != expected:
                remedy = f"In the folder that holds your own copy of it, run {self.folder.run_command()}."
                problem = f"does not hold the source of {reference} that was trained with"
                self.problems.append(DamagedError(self.folder.code, problem, remedy))

    @optuna_silenced()
    def _check_journal(self, progress: Progress) -> None:
        if not (progress.trials or self.folder.journal_file.exists()):
            return
        with self._noting():
            history = read_history(self.folder)
            if not history.covers(progress):
                raise self._stale(self.folder.journal_file, "is damaged, or is not this study's latest")
            told = history.progress().trials
            if progress.journal is None:  # Format 1.
                told = [replace(trial, values=[], value=None) for trial in told]
                progress = replace(progress, trials=[replace(trial, value=None) for trial in progress.trials])
            if {trial.trial: trial for trial in told} != {trial.trial: trial for trial in progress.trials}:
                raise self._stale(self.folder.progress_file, "does not agree with optuna.journal")

    def _check_files(self) -> None:
        folder, manifest, sighted = self.folder, self._manifest, self._sighted
        for split in ("val", *manifest.data.sealed_splits):
            with self._noting():
                questions = folder.questions(split)
                if self._data and not questions.equals(self._data.questions(split)):
                    raise self._stale(folder.path / "questions", f"does not hold the questions of {split}")
        with self._noting():
            folder.answers()
            if "answers" not in manifest.left_out:
                folder.priors()
        for file in sighted.files():
            with self._noting():
                file.check()

    def _check_trials(self, progress: Progress) -> dict[tuple[str, int], Row]:
        """Returns the open part of each epoch's row, from the trials' own files."""
        stored, study = StoredTrials(self.folder), self._manifest.study
        rows: dict[tuple[str, int], Row] = {}
        self.problems += stored.problems([], ignored=[trial.trial for trial in progress.trials])
        fine_tuned = {trial.seed for trial in progress.trials if self._manifest.methods[trial.method].fine_tunes}
        for seed in study.seeds:
            with self._noting():
                files = stored.pretraining(seed)
                count = (study.pretrain.epochs or 0) if seed in fine_tuned else files.last_recorded()
                if self._weights or files.path.exists():
                    self._check_run(files, count, is_over=count == study.pretrain.epochs)
        for trial in progress.trials:
            with self._noting():
                files, epochs = stored.files(trial), stored.epochs(trial)
                rows |= {(trial.trial, epoch.number): open_row(trial, epoch) for epoch in epochs}
                if trial.is_settled:
                    self._check_weights(files, epochs, is_over=True)
                else:
                    files.remedy = f"The trial goes on from an earlier epoch with {self.folder.run_command()}."
                    count = max(files.last_recorded(), len(trial.values)) * self._weights
                    self._check_run(files, count, is_over=count == study.methods[trial.method].epochs)
        weights = ", and their weights" * self._weights
        self.checked.append(f"{len(rows):,} epochs of {len(progress.trials):,} trials, what produced them{weights}.")
        return rows

    def _check_run(self, files: TrialFiles, count: int, is_over: bool) -> None:
        self._check_weights(files, [files.read_epoch(number)[0] for number in range(1, count + 1)], is_over)

    def _check_weights(self, files: TrialFiles, epochs: list[Epoch], is_over: bool) -> None:
        if self._weights and epochs:
            for number in kept_weights(epochs):
                files.read_weights(number)
            if not is_over:
                files.read_optimizer(len(epochs))

    def _check_scores(self, records: Records, rows: Mapping[tuple[str, int], Row]) -> None:
        table, manifest = self._sighted.table_file, self._manifest
        stored = {(row["trial"], row["epoch"]): row for row in records.table.to_dict("records")}
        if stored.keys() != rows.keys():
            raise self._stale(table, f"has {len(stored):,} epochs, and the trials have {len(rows):,}")
        scored = {key for key, row in stored.items() if not math.isnan(row["id_test_all"])}
        counted = self._check_answers(records) if scored and records.has_credits else {}
        val, study = self._data.labels("val") if self._data else None, manifest.study
        for (trial, epoch), row in stored.items():
            with self._noting():
                files, expected = self.folder.trial(trial), dict(rows[trial, epoch])
                predictions, credits = files.predictions(epoch) if val else {}, {}
                if val and (name := _differing(expected, val_scores(val, predictions["val"], study))):
                    raise DamagedError(files.record(epoch), f"has a {name} that its predictions do not", files.remedy)
                if self._sealed and (trial, epoch) in scored:
                    credits = earned(self._sealed, predictions)
                    asked = {split: labels.rows(study.questions) for split, labels in self._sealed.labels.items()}
                    expected |= sealed_scores(manifest.data, self._sealed, credits, predictions, asked)
                if name := _differing(row, expected):
                    raise self._stale(table, f"has a wrong {name} for {trial}, epoch {epoch}")
                self._check_credits(row, counted if (trial, epoch) in scored else {}, credits)
        if self._data:
            which = "val and test score" if self._sealed else "val score"
            self.checked.append(f"The data set, and every {which} again from the predictions.")
        if len(scored) < len(stored):
            self.unknown.append(f"{len(stored) - len(scored):,} epochs have no test scores yet.")

    def _check_imported(self, imported: Imported, progress: Progress) -> None:
        folder, data, sealed = self.folder, self._data, self._sealed
        self.unknown.append("The runs were imported. How they were trained, and whether blind, is unknown.")
        self.problems += ImportedFiles(folder).problems()
        if imported.has_predictions:
            self._check_files()
        if self.problems:
            return
        records, table = Records(folder.path), self._sighted.table_file
        stored = {(row["trial"], row["epoch"]): row for row in records.table.to_dict("records")}
        if len(stored) != len(ImportedFiles(folder).checkpoints) or progress != progress_of(self._sighted.table()):
            raise self._stale(table, "does not list the imported checkpoints")
        counted = self._check_answers(records) if records.has_credits else {}
        for row, credits in rows_of(folder, FreeAnswers(data, sealed, imported.normalise) if data and sealed else None):
            found = stored.get((row["trial"], row["epoch"]), {})
            if name := _differing(found, row):
                raise self._stale(table, f"has a wrong {name} for {row['trial']}, epoch {row['epoch']}")
            self._check_credits(found, {split: rows for split, rows in counted.items() if len(rows)}, credits)
        again = ", and every score again from the predictions" * bool(sealed)
        self.checked.append(f"{len(stored):,} imported checkpoints{again}.")
        self._check_picks(progress, with_probes=False)

    def _check_credits(self, row: Row, counted: Mapping[str, Any], earned: Credits) -> None:
        for split, places in counted.items():
            kept = self._sighted.credits(row["trial"], row["epoch"], split)
            is_right = not earned or np.allclose(kept, 100 * earned[split], atol=_ROUNDING)
            if not is_right or (len(places) and abs(kept[places].mean() - row[f"{split}_all"]) > _ROUNDING):
                path = self._sighted.credits_file(row["trial"], row["epoch"]).path
                raise self._stale(path, "does not give its scores")

    def _check_answers(self, records: Records) -> dict[str, Any]:
        """Returns the rows of each sealed split that are scored."""
        sighted, sealed, manifest = self._sighted, self._sealed, self._manifest
        if not (seal := sighted.seal()) or manifest.seal not in (None, seal):
            raise self._stale(sighted.path / "seal.json", "is missing, or names other answers")
        if sealed and sealed.fingerprint != seal:
            raise InputError(f"{self.folder.path} was scored with other sealed answers. Name those with --sealed.")
        if manifest.version and not sighted.split_check():
            raise self._stale(sighted.path / "split_check.json", "is missing")
        kept = sighted.subsets()
        is_listed = {*kept.slices, *kept.pairs} == {*manifest.data.slices, *manifest.data.pairs}
        if not is_listed or (sealed and kept != subsets_of(sealed)):
            raise self._stale(sighted.path / "subsets.json", "does not hold the data set's slices and pairs")
        for split, labels in sealed.labels.items() if sealed else ():
            if not sighted.answers(split).equals(answer_table(labels)):
                raise self._stale(sighted.path / "answers", f"does not hold the answers of {split}")
        return {split: records.questions(split).index.to_numpy() for split in manifest.data.sealed_splits}

    def _check_picks(self, progress: Progress, with_probes: bool) -> None:
        study, blind = Study.open(self.folder.path), Study.open(self.folder.path, blind=True)
        honest = [name for name, rule in RULES.items() if not rule.reads_test]
        columns = ["method", "seed", "rule", "trial", "epoch"]
        shown, again = (each.picks.loc[each.picks["rule"].isin(honest), columns] for each in (study, blind))
        if shown.to_numpy().tolist() != again.to_numpy().tolist():
            raise InputError(f"The picks of {self.folder.path} change without its test scores. That is our fault.")
        self.picks = blind.picked("in_domain")
        self.checked.append(f"{len(again):,} picks of the blind rules, again from val alone.")
        if not progress.finished:
            self.unknown.append(f"The study is unfinished: {progress.ended} of {progress.planned} trials have ended.")
        elif with_probes and study.is_scored and self._manifest.version:
            self._check_probes(study)

    def _check_probes(self, study: Study) -> None:
        sighted, excused = self._sighted, self._sighted.unprobed()
        for trial, epoch in unprobed(study):
            if reason := excused.get(trial):
                self.unknown.append(f"{trial}, epoch {epoch}, was not probed: {reason}")
            else:
                self.problems.append(self._stale(sighted.probes_folder, f"lacks {trial}, epoch {epoch}"))
        if sighted.probes_folder.exists() and study.records.has_credits and not sighted.boxes_file.exists():
            self.problems.append(sighted.boxes_file.damaged("is missing"))


def _differing(found: Mapping[str, Any], expected: Mapping[str, Any]) -> str | None:
    for name, value in expected.items():
        other = found.get(name)
        if isinstance(value, float) and isinstance(other, float) and not math.isnan(value):
            if not math.isclose(value, other, rel_tol=0, abs_tol=1e-6):
                return name
        elif value != other and not (pd.isna(value) and pd.isna(other)):
            return name
    return None
