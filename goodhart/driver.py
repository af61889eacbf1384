"""Drives a study. Only here do the blind and the sighted side meet, and they share only files."""

from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress

from rich.console import Console

from goodhart.background import Chore, in_the_background
from goodhart.laying_out import lay_out
from goodhart.messages import caution, say
from goodhart.mirroring import Mirroring
from goodhart.planning.request import Request
from goodhart.replacing import adopt_redos, close_redos
from goodhart.vqa.scorers import CandidateScorer
from study.errors import InputError
from study.execution.brake import Brake, HaltError
from study.execution.cluster import Cluster
from study.places.address import Place
from study.record.labelled import OUTPUTS
from study.record.lease import ReplacedError
from study.record.open_root import OpenRoot
from study.record.outputs import Output
from study.record.stored import StoredStudy
from study.scoring.scorer import Scorer
from study.scoring.scoring import require_same_labels, score, unscored, with_seal
from study.search.optuna_view import write_journal
from study.search.search import Search
from study.settings.schema import in_seconds

_HALTS = {"time_limit": "The time limit is reached.", "stop": "It was asked to stop."}


def drive(
    request: Request, sealed_in: Place | None, cluster: Cluster, console: Console
) -> tuple[dict[str, str], dict[str, Place]]:
    """Run a study, and then its retraining. Return the trials' failures and their logs."""
    folder = request.folder
    retraining = request.retraining
    if sealed_in:
        request.require_sealed(sealed_in)

    with folder.locked() as lease:
        study = request.plan.study
        brake = Brake(in_seconds(study.time_limit), lambda: lease.is_asked_to_stop)
        with suppress(HaltError):  # The study is laid out all the same, and halts at its start.
            cluster.check(study, folder.path, [each.plan.needs for each in request.studies], brake)
        if retraining and retraining.redo and folder.linked.exists:
            with folder.linked.locked():  # It is noted now, so a resumption need not ask again.
                lay_out(retraining, console)

        mirroring = Mirroring(folder, console)
        stored, has_halted = _run(request, sealed_in, cluster, mirroring, console)
        studies = {"": stored}
        try:
            with ExitStack() as at_the_end:
                if retraining and not has_halted:
                    at_the_end.enter_context(folder.linked.locked())
                    its_mirroring = Mirroring(folder.linked, console)
                    linked, has_halted = _run(retraining, None, cluster, its_mirroring, console)
                    studies["retrained "] = linked
                    at_the_end.callback(its_mirroring.finish)
                if not has_halted:
                    adopt_redos(list(studies.values()), console)
        finally:
            mirroring.finish()  # This comes last, since the verdicts rest on the retraining too.
        if not has_halted:
            close_redos(list(studies.values()), was_asked=bool(request.redo))

    failures: dict[str, str] = {}
    logs: dict[str, Place] = {}
    for prefix, stored in studies.items():
        runs = stored.root.runs.items()
        failures |= {prefix + name: run.error for name, run in runs if run.error}
        logs |= {prefix + name: log for name, log in stored.logs().items()}
    return failures, logs


def _run(
    request: Request,
    sealed_in: Place | None,
    cluster: Cluster,
    mirroring: Mirroring,
    console: Console,
) -> tuple[StoredStudy, bool]:
    """Return the study, and whether a time limit or a request to stop has ended it early."""
    plan = request.plan
    stored = lay_out(request, console)
    say(console, f"{plan.study.name}: {request.description}")

    scorer = _scorer_for(request, stored, sealed_in, console)
    chores: list[Chore] = [mirroring]
    if scorer:
        chores.insert(0, _Scoring(stored, scorer, console))

    search = Search(plan, stored.root, request.referee(stored))
    has_halted = False
    try:
        with closing(search), in_the_background(chores):
            cluster.run(search, plan.needs)
        if isinstance(scorer, CandidateScorer):
            from goodhart.vqa.probing import probe_picks  # It needs torch, which is slow to import.

            probe_picks(stored, scorer, plan.import_paths, cluster.carry_out, console)
    except HaltError as halt:
        has_halted = True
        search.note_halted(halt.by)
        say(console, f"{_HALTS[halt.by]} The same command goes on with the study.")
    finally:
        with suppress(OSError, ReplacedError):
            if not stored.root.redo_id:
                write_journal(stored.root)
    stored.tidy()
    return stored, has_halted


def _scorer_for(
    request: Request, stored: StoredStudy, sealed_in: Place | None, console: Console
) -> Scorer | None:
    """Return the scorer, if it can be had. No fault in the sealed answers may stop the training."""
    if stored.info.details.get(OUTPUTS) in ("outcomes", "scores"):
        return None  # The function scores itself.
    try:
        scorer = request.scorer(sealed_in)
        if scorer is None:
            return None
        require_same_labels(stored.root, stored.sighted, scorer)
        stored.root.configure(with_seal(stored.info, stored.sighted, scorer))
    except InputError as error:
        message = f"{error} The study runs all the same, and `goodhart sync` can score it later."
        caution(console, message)
        return None
    return scorer


class _Scoring:
    """Scores new epochs. It reads the open root from its files, as any other process would."""

    def __init__(self, stored: StoredStudy, scorer: Scorer, console: Console) -> None:
        self._root = OpenRoot(stored.folder, stored.root.store, stored.id)
        if stored.root.redo_id:
            self._root.draft(stored.info)
        self._sighted = stored.sighted
        self._scorer = scorer
        self._console = console
        self._has_warned = False
        self._due: list[Output] = []

    def look(self) -> None:
        with self._warning_once():
            self._root.refresh()
            self._due = unscored(self._root, self._sighted, self._scorer)

    def work(self, is_last: bool) -> None:
        with self._warning_once():
            score(self._due, self._root, self._sighted, self._scorer)

    @contextmanager
    def _warning_once(self) -> Iterator[None]:
        try:
            yield
        except ReplacedError:
            pass  # The search says so.
        except (OSError, InputError) as error:
            if not self._has_warned:
                message = f"The scores are behind: {error} `goodhart sync` brings them up to date."
                caution(self._console, message)
            self._has_warned = True
