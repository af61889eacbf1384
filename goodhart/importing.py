"""Carries out an import. All input is read and checked before anything is written."""

import tempfile
import uuid
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from rich.progress import MofNCompleteColumn, Progress

from goodhart.derived_files import write_derived_files
from goodhart.vqa.details import details_of, with_answer_types, with_data
from goodhart.vqa.finding import data_of
from goodhart.vqa.free_answers import AnswerReader
from goodhart.vqa.open_data import open_attachments
from goodhart.vqa.scorers import FreeAnswerScorer
from goodhart.vqa.scoring import answered_rows, vocabulary_of
from study.errors import InputError, warn
from study.files.stored import relative_path
from study.importing.importer import Importer, source_of
from study.importing.run_table import Expected, RunTable, read_runs
from study.record.attachments import VOCABULARY
from study.record.blobs import decode_arrays, encode_arrays
from study.record.folder import StudyFolder
from study.record.info import StudyInfo
from study.record.splits import ID_TEST
from study.record.stored import StoredStudy
from study.scoring.scoring import attach_missing, require_same_labels, score, unscored, with_seal
from study.terminal import PrintableConsole
from vqa_data.accuracy import USUAL_TYPES
from vqa_data.dataset import DataSet
from vqa_data.readers.names import PREDICTIONS
from vqa_data.sealed import SealedAnswers

_USUAL_BASELINES = ("baseline", "butd")


@dataclass(frozen=True, kw_only=True)
class Import:
    folder: StudyFolder
    runs: Path | pd.DataFrame
    data: Path | None
    baseline: str | None
    columns: Mapping[str, str]
    normalise: str | None
    sealed: Path | None
    quiet: bool

    def carry_out(self) -> None:
        earlier = StoredStudy.open(self.folder.path) if self.folder.exists else None
        if earlier and not earlier.info.batches:
            raise InputError(
                f"{self.folder.path} holds a study that was run here. Import into another folder."
            )
        had_predictions = earlier is not None and details_of(earlier.info).data is not None
        data = DataSet(self.data) if self.data else None
        if earlier and had_predictions:
            data = data_of(earlier, self.data)

        splits = list(data.manifest.sizes) if data else None
        expected = Expected(
            USUAL_TYPES, splits, [PREDICTIONS], earlier.info.splits if earlier else {}
        )
        table = read_runs(self.runs, self.columns, expected)
        has_predictions = not table.splits
        if earlier and has_predictions != had_predictions:
            kind = "predictions" if had_predictions else "scores alone"
            raise InputError(
                f"{self.folder.path} was imported from {kind}, and these runs are not. Choose "
                "another folder."
            )

        if earlier and _was_cut_short(earlier, table):
            stored = earlier
            stored.repair()
        else:
            stored = self._add(earlier, table, data if has_predictions else None)
        write_derived_files(stored, PrintableConsole(stderr=True, quiet=self.quiet))
        stored.tidy()

    def _add(
        self, earlier: StoredStudy | None, table: RunTable, data: DataSet | None
    ) -> StoredStudy:
        importer = Importer(self.folder, earlier, table.rows)
        if data:
            return self._add_predictions(importer, earlier, table, data)
        info = self._describe(importer, table.splits, table.as_shares)
        info = with_answer_types(info, importer.measures)
        stored = self._for_writing(earlier)
        importer.commit(stored, info, _warned_of(table.notes))
        return stored

    def _add_predictions(
        self, importer: Importer, earlier: StoredStudy | None, table: RunTable, data: DataSet
    ) -> StoredStudy:
        data.verify()
        sealed = SealedAnswers(data, self.sealed)
        normalise = self._spelling_rule(earlier)
        reader = AnswerReader(data, sealed, self.columns)
        if earlier:
            reader.go_on_from(vocabulary_of(earlier), answered_rows(earlier) or {})

        console = PrintableConsole(stderr=True, quiet=self.quiet)
        bar = Progress(*Progress.get_default_columns(), MofNCompleteColumn(), console=console)
        with bar, tempfile.TemporaryDirectory() as scratch:
            files = [Path(scratch, str(place)) for place in range(len(table.rows))]
            rows = bar.track(table.rows, description="Reading predictions")
            for row, file in zip(rows, files, strict=True):
                file.write_bytes(encode_arrays(reader.read(row)))

            scorer = FreeAnswerScorer(data, sealed, reader.vocabulary, normalise, reader.answered)
            info = self._describe(importer, list(reader.answered), as_shares=[])
            info = with_data(info.replace(details={"normalise": normalise}), data.manifest)
            info.settings["data"] = relative_path(data.path, self.folder.path)
            if earlier:
                require_same_labels(earlier.root, earlier.sighted, scorer)

            stored = self._for_writing(earlier)
            with stored.sighted.all_at_once():
                if earlier:  # Its runs lack their scores if the sighted root was removed.
                    score(
                        unscored(stored.root, stored.sighted, scorer),
                        stored.root,
                        stored.sighted,
                        scorer,
                    )
                for file in bar.track(files, description="Scoring"):
                    predictions = decode_arrays(file.read_bytes())
                    importer.add_predictions(
                        stored, predictions, scorer.score_open(predictions), scorer
                    )
                info = with_seal(info, stored.sighted, scorer)

        # The vocabulary only grows, so the earlier runs read the same with it.
        stored.root.attach(VOCABULARY, reader.vocabulary)
        attach_missing(stored.root, open_attachments(data, "all", reader.answered))
        importer.commit(stored, info, _warned_of(reader.notes(normalise)))
        reader.warn_of_test_sets(normalise)
        return stored

    def _describe(self, importer: Importer, splits: list[str], as_shares: list[str]) -> StudyInfo:
        earlier = importer.earlier
        if earlier:
            had_id_test = not earlier.splits[ID_TEST].same_as
            if had_id_test != (ID_TEST in splits):
                raise self._differs("an id_test" if had_id_test else "no id_test")
        return importer.describe(splits, as_shares, self.baseline, _USUAL_BASELINES)

    def _spelling_rule(self, earlier: StoredStudy | None) -> str:
        before = details_of(earlier.info).normalise if earlier else None
        if before and self.normalise not in (None, before):
            raise self._differs(f"--normalise {before}")
        return self.normalise or before or "official"

    def _differs(self, what: str) -> InputError:
        return InputError(
            f"{self.folder.path} was imported with {what}. Runs that differ in that need another "
            "folder."
        )

    def _for_writing(self, earlier: StoredStudy | None) -> StoredStudy:
        return earlier.upgraded() if earlier else StoredStudy.create(self.folder, uuid.uuid4().hex)


def _was_cut_short(earlier: StoredStudy, table: RunTable) -> bool:
    """Return whether the study's last import was of this table, and was stopped at its very end."""
    is_same_table = earlier.info.batches[-1].source == source_of(table.rows)
    return is_same_table and not (earlier.root.is_tidy and earlier.sighted.is_tidy)


def _warned_of(notes: list[str]) -> list[str]:
    for note in notes:
        warn(note)
    return notes
