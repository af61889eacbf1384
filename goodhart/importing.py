"""Carries out an import. All input is read and checked before anything is written."""

import tempfile
import uuid
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

from rich.progress import MofNCompleteColumn, Progress

from goodhart.derived_files import write_derived_files
from goodhart.vqa.details import details_of, with_answer_types
from goodhart.vqa.finding import data_of
from goodhart.vqa.importing import AnswerImport
from study.errors import InputError
from study.importing import examples
from study.importing.account import Account
from study.importing.importer import Importer, ResultReader, source_of
from study.importing.request import Request
from study.importing.runs import Runs, read_runs
from study.places.address import Place
from study.record.blobs import decode_arrays, encode_arrays
from study.record.folder import StudyFolder
from study.record.info import StudyInfo
from study.record.splits import Split
from study.record.stored import StoredStudy
from study.scoring.scoring import score, unscored, with_seal
from study.terminal import PrintableConsole, printable
from vqa_data.accuracy import USUAL_TYPES
from vqa_data.dataset import DataSet
from vqa_data.readers.names import PREDICTIONS

T = TypeVar("T")

_USUAL_BASELINES = ("baseline", "butd", "erm")
_MOST_BAD_CHECKPOINTS = 10  # After so many, reading the other files would only take time.


@dataclass(frozen=True, kw_only=True)
class Import:
    request: Request
    data: Place | None
    baseline: str | None
    normalise: str | None
    sealed: Place | None
    dry_run: bool
    quiet: bool

    @property
    def folder(self) -> StudyFolder:
        return StudyFolder(self.request.out)

    def carry_out(self) -> None:
        earlier = StoredStudy.open(self.folder.path) if self.folder.exists else None
        if earlier and not earlier.info.batches:
            raise InputError(
                f"{self.folder.path} holds a study that was run here. Import into another folder."
            )
        data = DataSet(self.data) if self.data else None
        if earlier and details_of(earlier.info).data:
            data = data_of(earlier, self.data)

        request = replace(
            self.request,
            has_data=data is not None,
            recorded=earlier.info.splits if earlier else {},
        )
        account = Account()
        runs = read_runs(request, account)
        if earlier:
            self._require_same_kind(earlier.info, runs, has_data=data is not None)

        if earlier and not self.dry_run and _was_cut_short(earlier, runs):
            stored: StoredStudy | None = earlier
            earlier.repair()
        elif not runs.files:
            stored = self._add_scores(earlier, runs, account)
        elif data:
            reader = AnswerImport(request, earlier, account, data, self.sealed, self.normalise)
            stored = self._add_results(earlier, runs, account, reader)
        else:
            stored = self._add_results(
                earlier, runs, account, examples.ExampleReader(request, earlier, account)
            )
        if stored:
            write_derived_files(stored, PrintableConsole(stderr=True, quiet=self.quiet))
            stored.tidy()

    def _add_scores(
        self, earlier: StoredStudy | None, runs: Runs, account: Account
    ) -> StoredStudy | None:
        importer = Importer(self.folder, earlier, runs)
        info = importer.describe(runs.splits, self.baseline, _USUAL_BASELINES)
        info = with_answer_types(info, importer.measures)
        self._show(account, runs, runs.splits, info)
        if self.dry_run:
            return None
        stored = self._for_writing(earlier)
        importer.commit(stored, info, account.notes)
        return stored

    def _add_results(
        self, earlier: StoredStudy | None, runs: Runs, account: Account, reader: ResultReader
    ) -> StoredStudy | None:
        importer = Importer(self.folder, earlier, runs)
        with tempfile.TemporaryDirectory() as scratch:
            files = self._read_results(runs, reader, account, Path(scratch))
            splits = reader.splits()
            account.refuse_if_faulty()
            info = reader.describe(importer.describe(splits, self.baseline, _USUAL_BASELINES))
            scorer = reader.scorer()
            self._show(account, runs, splits, info)
            if self.dry_run:
                return None

            stored = self._for_writing(earlier)
            root, sighted = stored.root, stored.sighted
            with sighted.all_at_once():
                if earlier:  # Its runs lack their scores if the sighted root was removed.
                    score(unscored(root, sighted, scorer), root, sighted, scorer)
                for file in self._with_progress(files, "Scoring"):
                    importer.add_outputs(stored, decode_arrays(file.read_bytes()), scorer)
                info = with_seal(info, sighted, scorer)
        reader.attach(stored)
        importer.commit(stored, info, account.notes)
        return stored

    def _read_results(
        self, runs: Runs, reader: ResultReader, account: Account, scratch: Path
    ) -> list[Path]:
        """Read each checkpoint's results into a compact file, since all may not fit in memory."""
        files = []
        for row in self._with_progress(list(runs.files), "Reading results"):
            files.append(scratch / str(row))
            try:
                files[-1].write_bytes(encode_arrays(reader.read(runs.files[row])))
            except InputError as error:
                account.problems.append(f"{runs.place(row)}: {error}")
            if len(account.problems) == _MOST_BAD_CHECKPOINTS:
                break
        account.refuse_if_faulty()
        return files

    def _with_progress(self, items: Sequence[T], description: str) -> Iterable[T]:
        console = PrintableConsole(stderr=True, quiet=self.quiet)
        columns = *Progress.get_default_columns(), MofNCompleteColumn()
        with Progress(*columns, console=console, transient=True) as bar:
            yield from bar.track(items, description=description)

    def _show(
        self, account: Account, runs: Runs, splits: dict[str, Split], info: StudyInfo
    ) -> None:
        account.note_choices(splits)
        account.roles["baseline"] = info.baseline or "none (name one with --baseline)"
        if not self.quiet:
            print(printable(account.text(runs.checkpoints, splits)))

    def _require_same_kind(self, earlier: StudyInfo, runs: Runs, has_data: bool) -> None:
        had_results = earlier.seal is not None or details_of(earlier).data is not None
        had_data = details_of(earlier).data is not None
        if had_results != bool(runs.files) or (had_results and had_data != has_data):
            kind = "predictions" if had_data else "results for each example"
            raise InputError(
                f"{self.folder.path} was imported from {kind if had_results else 'scores alone'}, "
                "and these runs are not. Choose another folder."
            )

    def _for_writing(self, earlier: StoredStudy | None) -> StoredStudy:
        return earlier.upgraded() if earlier else StoredStudy.create(self.folder, uuid.uuid4().hex)


def with_what_tasks_add(**asked: object) -> Request:
    """Return the request, with the groups and the roles that our tasks know."""
    roles = {*PREDICTIONS.roles, *examples.ROLES}
    return Request(usual_groups=USUAL_TYPES, roles_in_files=roles, **asked)  # type: ignore[arg-type]


def _was_cut_short(earlier: StoredStudy, runs: Runs) -> bool:
    """Return whether the study's last import was of these runs, and was stopped at its very end."""
    if earlier.root.is_tidy and earlier.sighted.is_tidy:
        return False
    return earlier.info.batches[-1].source == source_of(runs)
