"""Which checkpoints are probed."""

from search_spaces.catalog import builtin_methods
from study.audit.study import Study


def unprobed(study: Study) -> list[tuple[str, int]]:
    """Every rule's picks and what they are measured from, if that very epoch has its weights and no probe yet.

    A trial keeps weights by `val` alone, so a test-set pick often has none.
    """
    rows = [*study.picks.itertuples(), *([] if study.baseline else study.controls.itertuples())]
    picked = dict.fromkeys((row.trial, int(row.epoch)) for row in rows)
    folder, sighted = study.records.folder, study.records.sighted
    return [key for key in picked if folder.trial(key[0]).has_weights(key[1]) and not sighted.probe(*key)]


def needs_users_code(study: Study, trial: str) -> bool:
    method = study.manifest.methods[study.trials[trial].method].name
    return method not in builtin_methods() or not study.settings.model.is_builtin
