"""A paper's two tables: the results, and the settings behind them."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from study.audit.claims import Claim
from study.audit.rules import HONEST, TEST_SET
from study.audit.selection import budgets
from study.audit.study import Study
from study.record.splits import ID_TEST
from study.report import columns
from study.report.document import Cell, Column, Table, count, mean
from study.report.sections.picks import pick_score
from study.report.sections.screen import GAIN, judgement
from study.report.wording import capitalised, has_groups
from study.settings.schema import Range

_MOST_LISTED = 6  # Of the values that a parameter took. With more, their range is given.


def results_table(study: Study, claims: Sequence[Claim], names: Mapping[str, str]) -> Table:
    shown = [(HONEST, ID_TEST), (HONEST, study.test), (TEST_SET, study.test)]
    rows = []
    for method in study.methods:
        scores = [pick_score(study, method, rule, split, study.objective) for rule, split in shown]
        why_not = study.why_no_pick(method, TEST_SET)
        gap = mean(study.gaps_of(method)["gap"], why_not, study.scale.signed_style)
        verdict, gain = judgement(study, method, claims)
        rows.append([names[method], *scores, gap, gain, verdict])

    examples = f" on {study.words.examples_in(study.objective)}" if has_groups(study) else ""
    reference = names[study.baseline] if study.baseline else "the method at strength 0"
    return Table(
        "results",
        f"{capitalised(study.metric)}{examples}, in-domain and out of distribution (OOD)",
        "The honest pick is the checkpoint that is best on in-domain validation data. The test-set "
        "pick is the one that is best on the OOD test set, and the gap is what that choice adds. "
        f"The gain is the honest pick's over {reference}. {_spread(study)}",
        [
            columns.METHOD,
            columns.honest(ID_TEST),
            columns.honest(study.test, "Honest pick, OOD"),
            columns.test_set(study.test, "Test-set pick, OOD"),
            Column(columns.GAP.key, "Gap"),
            GAIN,
            columns.VERDICT,
        ],
        rows,
    )


def _spread(study: Study) -> str:
    seeds = max(len(study.picked(HONEST, method)) for method in study.methods)
    if seeds > 2:
        return f"Scores are means over {seeds} seeds, ± a 95% interval."
    return "Scores are those of each of two seeds." if seeds == 2 else "There is one seed."


def settings_table(study: Study, names: Mapping[str, str]) -> Table:
    given = budgets(study.table)
    rows: list[list[Cell]] = []
    for method in study.methods:
        by_seed = given[given["method"] == method]
        lead = [names[method], *(count(by_seed[key], "none") for key in ("trials", "epochs"))]
        for setting in _settings_of(study, method) or [["", "", ""]]:
            rows.append([*lead, *setting])
            lead = ["", "", ""]
    return Table(
        "settings",
        "Search spaces, budgets and chosen settings",
        "Trials are counted for one seed, and epochs for the longest trial. The last column has "
        "the honest pick's value in each seed, or one value where all agree.",
        [
            columns.METHOD,
            Column("trials", "Trials"),
            Column("epochs", "Epochs"),
            Column("parameter", "Parameter"),
            Column("space", "Search space"),
            Column("chosen", "Chosen"),
        ],
        rows,
    )


def _settings_of(study: Study, method: str) -> list[list[str]]:
    """Return a row for the epoch and each parameter that varied, and one for all the others."""
    picks = study.picked(HONEST, method).sort_values("seed")
    if picks.empty:
        return []
    trials = study.trials_among(study.candidates(method))
    chosen = [json.loads(params) for params in picks["params"]]
    entry = study.settings.methods[method]
    space = entry.space if any(trial.origin == "search" for trial in trials) else {}

    rows = []
    fixed = []
    for name in dict.fromkeys(name for trial in trials for name in trial.params):
        tried = [trial.params[name] for trial in trials if name in trial.params]
        if space.get(name) or len(set(map(_text, tried))) > 1:
            searched = _space_text(space.get(name), tried)
            rows.append([name, searched, _by_seed([params.get(name) for params in chosen])])
        elif tried[0] is not None:
            fixed.append(f"{name} {_text(tried[0])}")
    epochs = study.candidates(method)["epoch"]
    if epochs.nunique() > 1:
        rows.append(["epoch", f"{epochs.min()} to {epochs.max()}", _by_seed(list(picks["epoch"]))])
    if fixed:
        rows.append(["the others", "fixed", ", ".join(fixed)])
    return rows


def _space_text(dimension: Any, tried: list[Any]) -> str:
    if isinstance(dimension, Range):
        scale = ", log scale" if dimension.log else ""
        beyond = {_text(value) for value in tried if not dimension.low <= value <= dimension.high}
        rungs = f"; also {', '.join(sorted(beyond))}" if beyond else ""
        return f"{_text(dimension.low)} to {_text(dimension.high)}{scale}{rungs}"
    values = dimension or tried
    are_numbers = all(isinstance(value, int | float) for value in values)
    texts = list(dict.fromkeys(map(_text, sorted(values) if are_numbers else values)))
    if len(texts) <= _MOST_LISTED:
        return ", ".join(texts)
    return f"{len(texts)} values" + (f", {texts[0]} to {texts[-1]}" if are_numbers else "")


def _by_seed(values: list[Any]) -> str:
    texts = list(map(_text, values))
    return texts[0] if len(set(texts)) == 1 else " / ".join(texts)


def _text(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() else f"{value:.3g}"
    return "none" if value is None else str(value)
