"""Puts a study's record through every check in turn. Nothing here writes to its folder."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from goodhart.derived_files import edit_remedy, is_edited
from goodhart.study_files import is_its_study_file
from goodhart.tasks import audit_of
from goodhart.vqa.details import details_of
from goodhart.vqa.finding import data_of
from goodhart.vqa.probing import unprobed_picks
from goodhart.vqa.scoring import open_scorer_for, scorer_for
from study.audit.rules import HONEST, RULES
from study.audit.study import Study
from study.errors import DamagedError, InputError
from study.options import PlaceLike
from study.places.address import Place
from study.record.attachments import labels_of
from study.record.blind import blind_view
from study.record.checking import damaged_files
from study.record.folder import StudyFolder
from study.record.info import StudyInfo
from study.record.labelled import OUTPUTS
from study.record.outputs import outputs_in
from study.record.splits import VAL
from study.record.stored import StoredStudy
from study.scoring import checking
from study.scoring.examples import ExampleScorer
from study.scoring.scoring import require_same_labels
from vqa_data.dataset import DataSet
from vqa_data.sealed import FOLDER, SealedAnswers


@dataclass
class Verification:
    path: Place
    info: StudyInfo | None = None  # Unless it cannot be read.
    problems: list[InputError] = field(default_factory=list)
    checked: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)  # What could not be checked.
    picks: pd.DataFrame = field(default_factory=pd.DataFrame)  # The honest ones, from val alone.
    retraining: "Verification | None" = None

    @property
    def is_intact(self) -> bool:
        return not self.problems and (self.retraining is None or self.retraining.is_intact)

    def add(self, problems: Iterable[InputError]) -> None:
        for problem in problems:
            if str(problem) not in map(str, self.problems):
                self.problems.append(problem)

    @contextmanager
    def noting_problems(self) -> Iterator[None]:
        """Let a problem end the block, while the verification goes on."""
        try:
            yield
        except InputError as error:
            self.add([error])


def verify_with_data(
    folder: StudyFolder, data_in: PlaceLike | None, sealed_in: Place | None
) -> Verification:
    """Verify a study and its retraining, each against its data set if that can be found."""
    result = Verification(folder.path)
    with tempfile.TemporaryDirectory() as scratch:
        try:
            stored = StoredStudy.open(folder.path)
            result.info = stored.info
        except DamagedError as error:
            result.add([error])
        else:
            data, sealed = _find_data(stored, data_in, sealed_in, Path(scratch), result)
            with result.noting_problems():
                _verify(stored, data, sealed, result, with_weights=True)
    if folder.linked.exists:
        result.retraining = verify_with_data(folder.linked, None, None)
    return result


def verify_files(folder: StudyFolder) -> Verification:
    """Verify all that needs neither the data set nor the weights."""
    result = Verification(folder.path)
    with result.noting_problems():
        _verify(StoredStudy.open(folder.path), None, None, result, with_weights=False)
    return result


def _verify(
    stored: StoredStudy,
    data: DataSet | None,
    sealed: SealedAnswers | None,
    result: Verification,
    with_weights: bool,
) -> None:
    """Check the files, the scores and the picks. A step would only repeat an earlier's problems."""
    info = stored.info
    folder = stored.folder
    result.unknown += _never_known(info)
    with_weights = with_weights and info.has_weights and "weights" not in info.left_out
    if not is_its_study_file(folder.study_file, info):
        problem = "is not the study file that was run"
        remedy = edit_remedy(stored) if is_edited(stored) else folder.sync_remedy
        result.add([DamagedError(folder.study_file, problem, remedy)])
    if info.plans_linked_study and stored.root.finish and not folder.linked.exists:
        remedy = f"Restore it from a copy, or train it: {folder.run_command()}."
        result.add([DamagedError(folder.linked.path, "is missing", remedy)])
    result.add(damaged_files(stored, with_weights))
    if result.problems:
        return

    study = audit_of(stored.record(with_linked=False))
    weights = ", and their weights" if with_weights else ""
    result.checked.append(f"{len(study.table):,} epochs of {len(study.trials):,} trials{weights}.")
    _verify_scores(stored, study, data, sealed, result)
    if result.problems:
        return

    _verify_picks(study, result)
    if with_weights and study.progress.finished and study.is_scored:
        result.unknown += unprobed_picks(stored, study)


def _never_known(info: StudyInfo) -> list[str]:
    unknown = []
    if info.version is None:
        unknown.append(
            "The study began in format 1, which did not record checksums, the product's version, "
            "the code or the device. Those of its earlier trials are unknown."
        )
    if not info.is_known_blind:
        unknown.append("We did not keep the test scores from these runs, so they may not be blind.")
    return unknown


def _verify_scores(
    stored: StoredStudy,
    study: Study,
    data: DataSet | None,
    sealed: SealedAnswers | None,
    result: Verification,
) -> None:
    result.add(checking.outcomes_that_miss_their_scores(stored, study.record))
    lacks_tests = "test predictions" in stored.info.left_out
    if lacks_tests:
        result.unknown.append("No test score was recomputed: the export has no test predictions.")
    if data and next(outputs_in(stored.root), None):
        result.add(checking.wrong_open_scores(stored, study.record, open_scorer_for(stored, data)))
        scores = "val and test score" if sealed and not lacks_tests else "val score"
        result.checked.append(f"The data set, and every {scores} again from the predictions.")
    if data and sealed:
        scorer = scorer_for(stored, data, sealed)
        require_same_labels(stored.root, stored.sighted, scorer)
        result.add(checking.wrong_sealed_scores(stored, scorer))
    has_outputs = stored.info.details.get(OUTPUTS) in ("predictions", "outcomes")
    if has_outputs and labels_of(VAL) in study.record.attachments:
        _verify_with_own_labels(stored, study, result)
    if study.unscored_epochs:
        result.unknown.append(f"{study.unscored_epochs:,} epochs have no test scores yet.")


def _verify_with_own_labels(stored: StoredStudy, study: Study, result: Verification) -> None:
    """Work the scores out again for a study whose record lists its examples and their labels."""
    scorer = ExampleScorer.of_record(study.record)
    result.add(checking.wrong_open_scores(stored, study.record, scorer.score_open))
    scores = "val score"
    if study.split:
        result.add(checking.wrong_sealed_scores(stored, scorer))
        scores = "val and test score"
    result.checked.append(f"Every {scores} again, from each example's result.")


def _verify_picks(study: Study, result: Verification) -> None:
    blind = audit_of(blind_view(study.record))
    picks = _blind_picks(blind)
    if picks != _blind_picks(study):
        raise InputError(
            f"The picks of {result.path} change without its test scores. That is our fault."
        )
    result.picks = blind.picked(HONEST)[["method", "seed", "trial", "epoch", blind.on_val()]]
    result.checked.append(f"{len(picks):,} picks of the blind rules, again from val alone.")

    progress = study.progress
    if not progress.finished:
        result.unknown.append(
            f"The study is unfinished: {progress.ended} of {progress.planned} trials have ended."
        )


def _blind_picks(study: Study) -> list[list[object]]:
    blind_rules = [name for name, rule in RULES.items() if not rule.reads_test]
    picks = study.picks[study.picks["rule"].isin(blind_rules)]
    return list(picks[["method", "seed", "rule", "trial", "epoch"]].to_numpy().tolist())


def _find_data(
    stored: StoredStudy,
    data_in: PlaceLike | None,
    sealed_in: Place | None,
    scratch: Path,
    result: Verification,
) -> tuple[DataSet | None, SealedAnswers | None]:
    """Return the data set and its sealed answers. Their absence is no problem, but damage is."""
    if details_of(stored.info).data is None:
        return None, None
    try:
        data = data_of(stored, data_in, scratch)
    except InputError as error:
        if data_in:
            raise
        result.unknown.append(f"No score was recomputed: {error} `--data` names the data set.")
        return None, None

    try:
        data.verify(everything=True)
    except InputError as error:
        result.add([error])
        return None, None

    try:
        return data, SealedAnswers(data, sealed_in)
    except InputError as error:
        if sealed_in and not sealed_in.is_dir():
            raise
        if sealed_in or (data.place / FOLDER).exists():
            result.add([error])
        else:
            result.unknown.append(f"The test scores were not recomputed: {error}")
    return data, None
