"""Checkpoints that came in as a table, and the trials that its rows make up.

A batch's table has the columns `method`, `seed`, `trial`, `given_name`, `epoch`, `strength`,
`params` and `finished_at`, and one called `SPLIT/MEASURE` for each score. If the checkpoints have
predictions, `predictions` and `predictions_hash` name their blobs. Any other number that was logged
has a column `logged/NAME`. It may be a test score, so it is stored with the sealed ones.
"""

import json
from collections import Counter, defaultdict
from collections.abc import Collection
from typing import Any

import msgspec
import pandas as pd

from study.record.blobs import Blob, decode_table, encode_table, write_blob
from study.record.facts import checkpoint_id
from study.record.info import Batch
from study.record.open_root import OpenRoot
from study.record.record import LOGGED
from study.record.store import Store
from study.record.trials import TrialFacts

# Tidying leaves this folder alone, since what is in it cannot be worked out again.
IMPORTED = "record/imported/"
LOST_BATCH = "Restore it from a copy, or import the runs into a new folder."


def column_of(split: str, measure: str) -> str:
    return f"{split}/{measure}"


def scores_in(table: pd.DataFrame) -> dict[tuple[str, str], pd.Series]:
    """Return a batch's columns of scores, by split and measure."""
    scores = {}
    for name in table.columns:
        split, slash, measure = name.partition("/")
        if slash and not name.startswith(LOGGED):
            scores[split, measure] = table[name]
    return scores


def write_batch(
    table: pd.DataFrame, open_splits: Collection[str], open_store: Store, sighted_store: Store
) -> Batch:
    """Store a table of checkpoints, with its sealed scores in the sighted root."""
    sealed = [column_of(*score) for score in scores_in(table) if score[0] not in open_splits]
    sealed += [name for name in table.columns if name.startswith(LOGGED)]
    content = encode_table(table.drop(columns=sealed))
    batch = Batch(checkpoints=write_blob(open_store, content, ".parquet", IMPORTED))
    if sealed:
        content = encode_table(table[sealed])
        batch.sealed_scores = write_blob(sighted_store, content, ".parquet", IMPORTED)
    return batch


def read_batches(root: OpenRoot) -> list[pd.DataFrame]:
    """Return the open part of each batch's table."""
    return [decode_table(root.read(batch.checkpoints, LOST_BATCH)) for batch in root.info.batches]


def predictions_in(table: pd.DataFrame) -> list[Blob]:
    """Return the blob of each row's predictions. A batch of scores alone has none."""
    if "predictions" not in table:
        return []
    return list(map(Blob, table["predictions"].tolist(), table["predictions_hash"].tolist()))


def ids_in(table: pd.DataFrame) -> list[str]:
    """Return the id of each row's checkpoint. A batch of scores alone needs none."""
    columns = [table[name].tolist() for name in ("trial", "epoch", "finished_at")]
    return list(map(checkpoint_id, *columns, predictions_in(table)))


def write_trials(tables: list[pd.DataFrame], store: Store) -> Blob:
    """Store the trials of all batches, since working them out takes a pass over every row."""
    content = msgspec.json.encode(trials_of(pd.concat(tables)))
    return write_blob(store, content, ".json", IMPORTED)


def read_trials(root: OpenRoot) -> list[TrialFacts]:
    blob = root.info.batch_trials
    if blob is None:
        return []
    return msgspec.json.decode(root.read(blob, LOST_BATCH), type=list[TrialFacts])


def trials_of(table: pd.DataFrame) -> list[TrialFacts]:
    """Return the trials that a table's rows make up.

    Those of a method and seed are rungs if they differ in nothing but their strength.
    """
    params_by_trial: dict[tuple[str, int, str, str], dict[str, None]] = defaultdict(dict)
    columns = [table[name].tolist() for name in ("method", "seed", "trial", "given_name", "params")]
    for method, seed, trial, given_name, params in zip(*columns, strict=True):
        params_by_trial[method, seed, trial, given_name][params] = None

    searches: dict[tuple[str, int], list[TrialFacts]] = defaultdict(list)
    for (method, seed, trial, given_name), params in params_by_trial.items():
        search = searches[method, seed]
        facts = TrialFacts(
            trial=trial,
            method=method,
            seed=seed,
            number=len(search),
            origin="import",
            rung=False,
            params=_constant_params([json.loads(text) for text in params]),
            revision=0,
            given_name="" if given_name == trial else given_name,
            state="complete",
        )
        search.append(facts)

    for search in searches.values():
        is_ladder = _is_ladder(search)
        for facts in search:
            facts.rung = is_ladder
    return [facts for search in searches.values() for facts in search]


def _constant_params(by_epoch: list[dict[str, Any]]) -> dict[str, Any]:
    return {
        name: value
        for name, value in by_epoch[0].items()
        if all(params.get(name) == value for params in by_epoch)
    }


def _is_ladder(trials: list[TrialFacts]) -> bool:
    settings = {json.dumps(trial.params | {"strength": None}, sort_keys=True) for trial in trials}
    strengths = Counter(trial.params.get("strength") for trial in trials)
    return len(settings) == 1 and max(strengths.values()) == 1
