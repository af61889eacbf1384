"""Reads imported runs' answers to a VQA data set, which may be in any words."""

from goodhart.vqa.details import details_of, splits_of, with_data
from goodhart.vqa.free_answers import AnswerReader
from goodhart.vqa.open_data import open_attachments
from goodhart.vqa.scorers import FreeAnswerScorer
from goodhart.vqa.scoring import answered_rows, vocabulary_of
from study.errors import InputError, warn
from study.importing.account import Account
from study.importing.request import Request
from study.importing.runs import Files
from study.places.address import Place, way_to
from study.record.attachments import VOCABULARY
from study.record.blobs import Arrays
from study.record.info import StudyInfo
from study.record.splits import Split
from study.record.stored import StoredStudy
from study.scoring.scoring import attach_missing, require_same_labels
from vqa_data.dataset import DataSet
from vqa_data.sealed import SealedAnswers


class AnswerImport:
    """The `ResultReader` for runs that have a data set."""

    def __init__(
        self,
        request: Request,
        earlier: StoredStudy | None,
        account: Account,
        data: DataSet,
        sealed: Place | None,
        normalise: str | None,
    ) -> None:
        own_options = [request.labels, request.metrics, request.test_sizes, request.lower_is_better]
        if any(own_options):
            raise InputError(
                "With --data, answers are scored by the official accuracy. Leave out --labels, "
                "--metric, --test-size and --lower-is-better."
            )
        before = details_of(earlier.info).normalise if earlier else None
        if before and normalise not in (None, before):
            raise InputError(
                f"{request.out} was imported with --normalise {before}. Runs that differ in that "
                "need another folder."
            )
        data.verify()
        self._out = request.out
        self._earlier = earlier
        self._account = account
        self._data = data
        self._sealed = SealedAnswers(data, sealed)
        self._spelling = normalise or before or "official"
        self._reader = AnswerReader(data, self._sealed, request.columns_in_files)
        if earlier:
            self._reader.go_on_from(vocabulary_of(earlier), answered_rows(earlier) or {})

    def read(self, files: Files) -> Arrays:
        return self._reader.read(files)

    def splits(self) -> dict[str, Split]:
        notes = self._reader.notes(self._spelling)
        self._account.notes += notes
        for note in notes:
            warn(note)
        self._reader.warn_of_test_sets(self._spelling)
        described = splits_of(self._data.manifest)
        return {name: described[name] for name in self._reader.answered}

    def scorer(self) -> FreeAnswerScorer:
        reader = self._reader
        scorer = FreeAnswerScorer(
            self._data,
            self._sealed,
            reader.vocabulary,
            self._spelling,
            reader.answered,
            reader.keys,
        )
        if self._earlier:
            require_same_labels(self._earlier.root, self._earlier.sighted, scorer)
        return scorer

    def describe(self, info: StudyInfo) -> StudyInfo:
        info = with_data(info.replace(details={"normalise": self._spelling}), self._data.manifest)
        info.settings["data"] = way_to(self._data.place, self._out)
        return info

    def attach(self, stored: StoredStudy) -> None:
        # The vocabulary only grows, so the earlier runs read the same with it.
        stored.root.attach(VOCABULARY, self._reader.vocabulary)
        attach_missing(stored.root, open_attachments(self._data, "all", self._reader.answered))
