"""The file of labels of a function's study. Only the driver reads it."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec
import pandas as pd

from goodhart.functions.schema import FunctionStudyFile
from study.errors import InputError, some_of, suggestion
from study.files.stored import digest
from study.options import as_input
from study.places.address import Place
from study.record.frames import splits_named
from study.record.splits import OOD_TEST, TRAIN, VAL, WHOLE, Split, is_split_name
from study.scoring.examples import Examples, ExampleScorer, effective_size
from study.scoring.labels import read_labels

_OPEN_SPLITS = (TRAIN, VAL)


@dataclass(frozen=True)
class Labels:
    path: Place
    examples: Examples  # In the file's order, which is that of a reported array.
    splits: Mapping[str, Split]

    @property
    def open_part(self) -> Examples:
        """The examples without the sealed labels."""
        return {
            name: table if name in _OPEN_SPLITS else table.drop(columns="label", errors="ignore")
            for name, table in self.examples.items()
        }

    @property
    def fingerprint(self) -> str:
        """A hash of all that a search depends on: every id, and val's labels and groups."""
        known = {
            name: (table if name in _OPEN_SPLITS else table[["id"]]).to_dict("list")
            for name, table in self.examples.items()
        }
        return digest([msgspec.json.encode(known, order="sorted")])

    def scorer(self, splits: Mapping[str, Split]) -> ExampleScorer:
        """Return the scorer of the sealed splits. Raises InputError for a fault in their labels."""
        self.require_labels(sealed=True)
        return ExampleScorer(self.examples, splits)

    def require_labels(self, sealed: bool) -> None:
        for name, table in self.examples.items():
            if "label" in table and sealed == (name not in _OPEN_SPLITS):
                unlabelled = table.loc[table["label"] == "", "id"].tolist()
                if unlabelled:
                    raise InputError(f"{self.path}: {some_of(unlabelled)} of {name} has no label.")


def read_study_labels(path: Place, study: FunctionStudyFile) -> Labels:
    by_split = read_labels(as_input(path), {}, may_be_empty=True)
    examples = {name: table.reset_index(drop=True) for name, table in by_split.items()}
    lacking = [name for name in (VAL, OOD_TEST) if name not in examples]
    if lacking or not all(map(is_split_name, examples)):
        raise InputError(
            f"{path} has the splits {some_of(examples)}. It needs val and ood_test, and may have "
            "id_test, train, and further test sets with names in lower case."
        )
    if study.objective not in {WHOLE, *examples[VAL]["group"]}:
        hint = suggestion(study.objective, [WHOLE, *examples[VAL]["group"].unique()])
        raise InputError(
            f"{path} has no group '{study.objective}' on val, for the objective. {hint}"
        )

    splits = splits_named(examples)
    for name, table in examples.items():
        splits[name] = _described(name, table, study, path)
    unknown = set(study.metric) - set(examples) if isinstance(study.metric, dict) else ()
    if unknown:
        raise InputError(f"`metric` names {some_of(unknown)}, which {path} does not have.")
    labels = Labels(path, examples, splits)
    labels.require_labels(sealed=False)
    return labels


def _described(name: str, examples: pd.DataFrame, study: FunctionStudyFile, path: Place) -> Split:
    aggregate = study.metric.get(name, "mean") if isinstance(study.metric, dict) else study.metric
    if aggregate != "mean" and (examples["group"] == WHOLE).all():
        raise InputError(f"The metric {aggregate} needs a column `group` in {path}.")
    split = Split(
        sealed=name not in _OPEN_SPLITS,
        lower_is_better=study.is_lower(name),
        aggregate=aggregate,
        size=len(examples),
    ).called("accuracy")
    if not split.sealed:
        split.effective_size = effective_size(examples, split)
    return split
