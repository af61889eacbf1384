"""A checked study of a user's function: what each entry will train, and what a worker is told."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import msgspec

from goodhart.functions.entries import plan_entry
from goodhart.functions.schema import FunctionStudyFile
from study.execution.own_function import Code, Setup
from study.execution.reports import LabelKind
from study.files.stored import digest
from study.record.blobs import Blob
from study.record.trials import TrialStart
from study.search.plan import MethodPlan, Plan, TaskNeeds
from study.settings.origin import Origin
from study.settings.source import ImportPaths, Source, current_source, is_importable


@dataclass
class FunctionPlan(Plan):
    study: FunctionStudyFile
    methods: Mapping[str, MethodPlan]
    import_paths: ImportPaths
    sources: Mapping[str, Source]
    examples: Mapping[str, Blob] = field(default_factory=dict)  # By split, the table of its ids.
    labels: LabelKind | None = None
    function: str = "study.execution.own_function:train"

    @property
    def needs(self) -> TaskNeeds:
        codes = [self._code(reference) for reference in sorted(self.study.functions)]
        return TaskNeeds("study.execution.own_function:check", msgspec.json.encode(codes).decode())

    def setup(self, trial: TrialStart) -> str:
        code = self._code(self.study.function_of(trial.method))
        setup = Setup(
            code=code,
            examples=dict(self.examples),
            labels=self.labels,
            owner=digest([msgspec.json.encode([trial, code.hash], order="sorted")]),
        )
        return msgspec.json.encode(setup).decode()

    def _code(self, reference: str) -> Code:
        source = self.sources.get(reference)
        return Code(
            reference=reference,
            hash=source.hash if source else None,
            before=list(map(str, self.import_paths.before)),
            after=list(map(str, self.import_paths.after)),
        )


def make_plan(study: FunctionStudyFile, origin: Origin, import_paths: ImportPaths) -> FunctionPlan:
    """Plan a study. Its functions are only read, since this process has the labels."""
    methods = {}
    entries = {}
    sources = {}
    for label, entry in study.methods.items():
        methods[label], entries[label] = plan_entry(study, label, origin)
        reference = study.function_of(label)
        keys = ["methods", label, "train"] if entry.method else ["train"]
        module, _, name = reference.partition(":")
        if not is_importable(reference, import_paths):
            problem = (
                f"there is no module {module}, in the current folder or beside the study file."
            )
            raise origin.mistake(keys, problem)
        source = current_source(reference, import_paths)
        if source is None:  # It is not valid Python, which a worker will say more about.
            continue
        if not any(
            re.search(rf"\b{name}\b|import \*".encode(), text) for text in source.files.values()
        ):
            raise origin.mistake(keys, f"{module} has no function {name}.")
        sources[reference] = source

    resolved: dict[str, object] = {"methods": entries}
    if "tolerance" not in study.model_fields_set and not (
        study.labels or study.unit in ("share", "percent")
    ):
        resolved["tolerance"] = 0.0  # A point means nothing in a unit that we do not know.
    return FunctionPlan(study.model_copy(update=resolved), methods, import_paths, sources)
