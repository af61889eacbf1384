"""From what `run` was asked for to a checked request, for a study of the user's own function."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

from rich.console import Console

from goodhart.functions.labels import Labels, read_study_labels
from goodhart.functions.plan import FunctionPlan, make_plan
from goodhart.functions.schema import FUNCTION, FunctionStudyFile
from goodhart.planning.request import Request, require_stored_source, stored_root, to_redo
from goodhart.planning.wish import Wish
from study import __version__
from study.errors import InputError
from study.execution.reports import label_kind
from study.places.address import Place, reached_from, way_to
from study.record.attachments import examples_of
from study.record.blobs import blob_for
from study.record.frames import splits_named
from study.record.info import StudyInfo
from study.record.labelled import OUTPUTS
from study.record.open_root import OpenRoot
from study.record.revisions import TaskKeys, refusal
from study.record.splits import OOD_TEST, VAL, WHOLE
from study.record.stored import StoredStudy
from study.scoring.examples import ExampleScorer
from study.scoring.referee import FunctionReferee, OwnScores
from study.scoring.scorer import Makers
from study.search.samplers import sobol_dimensions

_FINGERPRINT = "examples"  # In the study's details.
_OF_THE_SCORES = ("metric", "lower_is_better", "unit", "test_size")
_USUAL_BASELINES = ("baseline", "erm")


def _compared_settings(info: StudyInfo) -> dict[str, Any]:
    return FunctionStudyFile.model_validate(info.settings).model_dump(mode="json")


@dataclass(frozen=True, kw_only=True)
class FunctionRequest(Request):
    # Each entry has its function written out. The labels may move, and their hash is compared.
    keys: ClassVar[TaskKeys] = TaskKeys(_compared_settings, unlogged=[("train",), ("labels",)])

    plan: FunctionPlan
    labels: Labels | None

    @property
    def description(self) -> str:
        return ", ".join(sorted(self.plan.study.functions))

    def proposed(self) -> StudyInfo:
        plan = self.plan
        study = plan.study
        labels = self.labels
        splits = dict(labels.splits) if labels else splits_named([VAL, OOD_TEST])
        splits[VAL].lower_is_better = VAL in study.lower_is_better
        path = way_to(labels.path, self.folder.path) if labels else None
        usual = [label for label in _USUAL_BASELINES if label in plan.methods]
        return StudyInfo(
            id="",
            version=__version__,
            task=FUNCTION,
            settings=study.model_copy(update={"labels": path}).model_dump(mode="json"),
            splits=splits,
            methods={label: method.facts for label, method in plan.methods.items()},
            data_name=f"that of {self.description}",
            baseline=study.baseline or next(iter(usual), None),
            details={_FINGERPRINT: labels.fingerprint if labels else None},
            has_open_logs=False,  # A function may log a test score that it has worked out itself.
            has_weights=False,
            planned_trials=plan.total_trials,
            sobol_dimensions=sobol_dimensions(plan, recorded=[]),
            code={reference: source.hash for reference, source in plan.sources.items()},
            source_files={name: blob_for(text, ".py") for name, text in plan.source_files.items()},
        )

    def proposed_for(self, root: OpenRoot) -> StudyInfo:
        stored = root.info
        info = self.proposed()
        info = info.replace(sobol_dimensions=sobol_dimensions(self.plan, stored.sobol_dimensions))
        if not any(run.checkpoints for run in root.trials):
            return info
        if stored.details[_FINGERPRINT] != info.details[_FINGERPRINT]:
            raise InputError(refusal(["labels: the examples, or val's labels, are not the same"]))
        before = _compared_settings(stored)
        after = _compared_settings(info)
        changed = [key for key in _OF_THE_SCORES if before[key] != after[key]]
        if changed:  # Not even a redo may change these, since the old trials count until its end.
            raise InputError(
                refusal(
                    [f"{key}: the stored scores were read with {before[key]}" for key in changed]
                )
            )
        # The study's first report has settled these.
        return info.replace(
            splits=stored.splits, details=stored.details, is_known_blind=stored.is_known_blind
        )

    def open_attachments(self) -> Makers:
        if self.labels is None:
            return {}
        return ExampleScorer(self.labels.open_part, self.labels.splits).open_attachments()

    def prepare(self, root: OpenRoot) -> None:
        if self.labels:
            self.plan.examples = {
                name: root.attached[examples_of(name)] for name in self.labels.examples
            }

    def require_sealed(self, sealed_in: Place) -> None:
        """Do nothing: the file has been read, and a fault in its sealed part stops no training."""

    def scorer(self, sealed_in: Place | None) -> ExampleScorer | None:
        return self.labels.scorer(self.labels.splits) if self.labels else None

    def referee(self, stored: StoredStudy) -> FunctionReferee:
        study = self.plan.study
        own = OwnScores(
            lower_is_better=study.lower_is_better,
            is_lower=study.is_lower,
            needs_examples=study.objective != WHOLE or study.metric != "mean",
            unit=study.unit,
            test_size=study.test_size,
        )
        return FunctionReferee(stored, self.labels.open_part if self.labels else {}, own)


def make_request(
    wish: Wish[FunctionStudyFile], sealed: Place | None, console: Console
) -> FunctionRequest:
    """Check a wish against its labels and its folder, which stays untouched."""
    root = stored_root(wish.folder, FUNCTION)
    if wish.repeats:
        require_stored_source(wish.repeats, wish.study.functions, console)
    plan = make_plan(wish.study, wish.origin, wish.import_paths)

    path = _labels_path(wish, sealed)
    labels = read_study_labels(path, plan.study) if path else None
    if labels and "label" in labels.examples[VAL]:
        plan.labels = label_kind(labels.examples[VAL]["label"].unique().tolist())
    redo = to_redo(wish.redo, plan.methods, wish.folder, root)
    request = FunctionRequest(plan=plan, folder=wish.folder, redo=redo, labels=labels)
    if root:
        request.revised(root)
    return request


def scorer_of(stored: StoredStudy, sealed: Place | None) -> ExampleScorer | None:
    """Return the scorer of a stored study's predictions, if it has any, or raise InputError."""
    info = stored.info
    if info.task != FUNCTION or info.details.get(OUTPUTS) != "predictions":
        return None
    study = FunctionStudyFile.model_validate(info.settings)
    labels = read_study_labels(
        _in(sealed, study) or reached_from(stored.folder.path, study.labels or ""), study
    )
    if labels.fingerprint != info.details[_FINGERPRINT]:
        raise InputError(f"{labels.path} has other examples, or other val labels, than the study.")
    return labels.scorer(info.splits)


def _labels_path(wish: Wish[FunctionStudyFile], sealed: Place | None) -> Place | None:
    written = wish.origin.locate(wish.study.labels) if wish.study.labels else None
    path = _in(sealed, wish.study) or written
    for each in filter(None, (written, path)):
        if isinstance(each, Path) and each.exists() and "working_dir_files" in each.resolve().parts:
            raise InputError(
                f"{each.name} is in the job's --working-dir, which Ray sends to every worker. Move "
                "it to where only the driver can read it, and name that place with --sealed."
            )
    return path


def _in(sealed: Place | None, study: FunctionStudyFile) -> Place | None:
    """Return the file that `--sealed` names. It may name only the folder."""
    if sealed and sealed.is_dir():
        return sealed / Path(study.labels or "labels.csv").name
    return sealed
