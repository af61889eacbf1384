"""Converts what formats 1 and 2 kept of the data set, and their probes."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from study.record.attachments import VOCABULARY, examples_of, labels_of
from study.record.blobs import Arrays
from study.record.info import Seal
from study.record.migrations.old_files import OldStudy, Stored
from study.record.migrations.problems import Problems
from study.record.open_root import OpenRoot
from study.record.sighted_root import SightedRoot
from study.record.splits import OOD_TEST, TRAIN, VAL, score_name

_SHUFFLED_SAMPLE = 4000  # Of ood_test, images were shuffled among at most this many questions.


def convert_open_data(
    old: OldStudy, answered: Arrays | None, root: OpenRoot, problems: Problems
) -> None:
    """Attach the questions, the priors and the candidate answers.

    Imported runs have `answered`, in which 0 marks a question that they leave out.
    """
    for split in old.data["sizes"]:
        if split == TRAIN:
            continue
        with problems.skipping_damage():
            questions = old.copy_of_data(f"questions/{split}.parquet").table()
            asked = _is_answered(answered, split, len(questions))
            examples = questions.rename(columns={"image": "cluster"}).assign(asked=asked)
            root.attach(examples_of(split), examples)

    priors = old.copy_of_data("priors.parquet")
    if priors.path.exists() or "answers" not in old.manifest.get("left_out", []):
        with problems.skipping_damage():
            root.attach("priors", priors.table())
    if answered is None:
        with problems.skipping_damage():
            root.attach(VOCABULARY, old.copy_of_data("answers.json").json())


def convert_labels(
    old: OldStudy, answered: Arrays | None, sighted: SightedRoot, problems: Problems
) -> None:
    """Attach the questions that count in each test set, with their answers."""
    sealed_splits = [split for split in old.data["sizes"] if split not in (TRAIN, VAL)]
    slices = old.data.get("slices", {})
    with problems.skipping_damage():
        tables = {split: _labels(old, split, answered) for split in sealed_splits}
        if slices:
            rows = old.sighted_file("subsets.json").json()["slices"]
            for name, split in slices.items():
                tables[name] = tables[split][tables[split]["row"].isin(rows[name])]
        for name, table in tables.items():
            sighted.attach(labels_of(name), table)


def convert_measurements(
    old: OldStudy,
    ids: Mapping[tuple[str, int], str],
    seal: Seal,
    sighted: SightedRoot,
    problems: Problems,
) -> None:
    """Attach the check of the split and the probes. `ids` are by trial and epoch."""
    for name in ("split_check", "boxes", "unprobed"):
        file = old.sighted_file(f"{name}.json")
        if file.path.exists():
            with problems.skipping_damage():
                sighted.attach(name, dict(file.json()))

    for path in sorted(old.folder.sighted.glob("probes/*-epoch-[0-9][0-9][0-9].json")):
        trial, _, epoch = path.stem.rpartition("-epoch-")
        checkpoint = ids.get((trial, int(epoch)))
        if checkpoint:
            with problems.skipping_damage():
                probe = old.sighted_file(f"probes/{path.name}").json()
                probe = _probe(old, probe) | {"subsets": seal.subsets}
                sighted.attach(f"probes/{checkpoint}", probe)


def _labels(old: OldStudy, split: str, answered: Arrays | None) -> pd.DataFrame:
    stored = old.sighted_file(f"answers/{split}.parquet").table()
    table = pd.DataFrame(
        {"row": stored.index, "group": stored["answer_type"], "label": stored["answer"]}
    )
    table = table[_is_answered(answered, split, len(table))]
    wanted = old.settings["questions"]
    return table if wanted == "all" else table[table["group"] == wanted]


def _is_answered(answered: Arrays | None, split: str, size: int) -> np.ndarray:
    if answered is None:
        return np.ones(size, bool)
    return answered[split] != 0 if split in answered else np.zeros(size, bool)


def _probe(old: OldStudy, stored: Stored) -> Stored:
    """Keep the scores with shuffled images only if they are of the whole test set."""
    on_a_sample = stored.pop("shuffled_images", {})
    if on_a_sample and old.data["sizes"][OOD_TEST] <= _SHUFFLED_SAMPLE:
        stored["shuffled"] = {
            score_name(OOD_TEST, answer_type): score for answer_type, score in on_a_sample.items()
        }
    return stored
