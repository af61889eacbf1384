"""What the user asks of an import, and what the task and the study add to that."""

import difflib
import re
import shlex
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import cast, get_args

import pandas as pd

from study.errors import InputError, one_of, suggestion
from study.files.records import WRAPPER
from study.importing.names import USUAL_NAMES
from study.places.address import Place
from study.record.splits import (
    ID_TEST,
    OOD_TEST,
    TRAIN,
    VAL,
    WHOLE,
    Aggregate,
    Split,
    is_split_name,
    score_name,
)

Score = tuple[str, str]  # A split and a measure.

USUAL_SPLITS = (TRAIN, VAL, ID_TEST, OOD_TEST)
NEEDED_SPLITS = (VAL, OOD_TEST)
FILES = "predictions"  # The role of a column of files. A split's name may follow it.
EVERY_SPLIT = ""

_REPEATABLE = ("trial", "dataset", "parameter", "logged")


@dataclass(frozen=True, kw_only=True)
class Request:
    out: Place
    sources: Sequence[str] | pd.DataFrame
    columns: Mapping[str, Sequence[str]] = field(default_factory=dict)  # [""] is no column.
    where: Mapping[str, Sequence[str]] = field(default_factory=dict)
    lower_is_better: Sequence[str] = ()
    higher_is_better: Sequence[str] = ()
    metrics: Sequence[str] = ()  # Each is [SPLIT=]NAME.
    test_sizes: Sequence[str] = ()  # Each is [SPLIT=]N.
    labels: Path | None = None

    # These come from the task and the study.
    usual_groups: Sequence[str] = ()  # Scores on these are recognised for any split.
    roles_in_files: Collection[str] = ()  # `--column` may be meant for the files of results.
    has_data: bool = False  # Whether there is a data set to score predictions on.
    recorded: Mapping[str, Split] = field(default_factory=dict)  # The study's splits so far.

    def __post_init__(self) -> None:
        for role, names in self.columns.items():
            if len(names) > 1 and role not in _REPEATABLE:
                raise InputError(f"--column {role} is given twice. Give it once.")
        for split in set(self.lower_is_better) & set(self.higher_is_better):
            raise InputError(f"{split} is given to both --lower-is-better and --higher-is-better.")
        _ = self.scores, self.aggregates, self.sizes

    def column(self, role: str) -> str | None:
        """Return the name that was chosen for a role: "" for no column, and None for no choice."""
        return self.columns[role][0] if role in self.columns else None

    @cached_property
    def scores(self) -> dict[Score, str]:
        """The name that was chosen for each score."""
        others = [*USUAL_NAMES, *_REPEATABLE, WRAPPER, "params", *self.roles_in_files]
        roles = [role for role in self.columns if role not in others and not role.startswith(FILES)]
        splits = list(USUAL_SPLITS)
        scores = {}
        for role in sorted(roles, key=lambda role: not role.endswith(f"_{WHOLE}")):
            score = _score_called(role, splits, [*others, *USUAL_SPLITS])
            if score in scores:
                raise InputError(f"--column {score_name(*score)} is given twice. Give it once.")
            splits.append(score[0])
            scores[score] = self.columns[role][0]
        return scores

    @property
    def columns_in_files(self) -> dict[str, str]:
        roles = [*self.roles_in_files, WRAPPER]
        return {role: names[0] for role, names in self.columns.items() if role in roles}

    @property
    def wants_results(self) -> bool:
        """Whether the options speak of results for each example, and not of scores."""
        return self.has_data or self.labels is not None or bool(self.column("outcome"))

    @cached_property
    def aggregates(self) -> dict[str, Aggregate]:
        """What `--metric` says, by split or for `EVERY_SPLIT`."""
        given = _by_split("--metric", self.metrics, EVERY_SPLIT)
        return {
            split: cast(Aggregate, one_of("metric", name, get_args(Aggregate)))
            for split, name in given.items()
        }

    @cached_property
    def sizes(self) -> dict[str, int]:
        given = _by_split("--test-size", self.test_sizes, OOD_TEST)
        for text in given.values():
            if not (re.fullmatch("[0-9]{1,12}", text) and int(text) > 1):
                raise InputError(f"--test-size is a number of examples, 2 or more, not {text!r}.")
        return {split: int(text) for split, text in given.items()}

    def told_direction(self, split: str) -> bool | None:
        """Return whether lower is better on a split, if the user has said."""
        if split in self.lower_is_better or split in self.higher_is_better:
            return split in self.lower_is_better
        return None

    def unknown_splits(self, splits: Collection[str]) -> list[str]:
        """Return a problem for each option that names a split which the runs lack."""
        named = {
            "--lower-is-better": self.lower_is_better,
            "--higher-is-better": self.higher_is_better,
            "--metric": self.aggregates.keys() - {EVERY_SPLIT},
            "--test-size": self.sizes,
        }
        return [
            f"{option} names the split '{split}', which these runs lack. "
            + suggestion(split, splits)
            for option, given in named.items()
            for split in given
            if split not in splits
        ]

    def command_with(self, columns: Mapping[str, str]) -> str:
        """Return what to run to repeat this import with some more columns named."""
        all_columns = {**self.columns, **{role: [name] for role, name in columns.items()}}
        if isinstance(self.sources, pd.DataFrame):
            return f"column={ {role: names[0] for role, names in all_columns.items()} }"
        options = {
            "--column": _pairs(all_columns),
            "--where": _pairs(self.where),
            "--lower-is-better": self.lower_is_better,
            "--higher-is-better": self.higher_is_better,
            "--metric": self.metrics,
            "--test-size": self.test_sizes,
        }
        words = ["goodhart", "import", str(self.out), "--runs", *self.sources]
        for option, values in options.items():
            for value in values:
                words += [option, value]
        return shlex.join(words)


def _score_called(role: str, splits: Sequence[str], known_roles: Sequence[str]) -> Score:
    """Return the score that a role stands for. A new name is that of a further test set."""
    if role in splits:
        return role, WHOLE
    for split in sorted(splits, key=len, reverse=True):
        if role.startswith(f"{split}_") and is_split_name(role):
            return split, role.removeprefix(f"{split}_")
    is_misspelt = difflib.get_close_matches(role.lower(), known_roles, cutoff=0.8)
    if is_misspelt or role.lower() == "test":
        hint = suggestion(role if is_misspelt else OOD_TEST, known_roles)
        raise InputError(f"--column {role}=…: there is no such role. {hint}")
    if not is_split_name(role):
        raise InputError(
            f"--column {role}=…: there is no such role. If it is a further test set, name it "
            "with small letters, digits and underscores."
        )
    return role.removesuffix(f"_{WHOLE}"), WHOLE


def _by_split(option: str, given: Sequence[str], usual_split: str) -> dict[str, str]:
    values: dict[str, str] = {}
    for item in given:
        split, _, value = item.rpartition("=")
        if values.setdefault(split or usual_split, value) != value:
            raise InputError(f"{option} is given twice for one split. Write it as SPLIT={value}.")
    return values


def _pairs(values: Mapping[str, Sequence[str]]) -> list[str]:
    return [f"{name}={value}" for name, given in values.items() for value in given]
