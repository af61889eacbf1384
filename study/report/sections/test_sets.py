"""The further test sets, and whether what was tuned to one of them holds on another."""

from study.audit.selection import transfer
from study.audit.study import Study
from study.record.splits import score_name
from study.report import columns
from study.report.document import SEEDS, Block, Column, Table, mean, seeds
from study.report.sections.picks import pick_score
from study.report.wording import PICKS


def blocks(study: Study) -> list[Block]:
    others = [test for test in study.tests if test != study.test]
    if not others:
        return []
    return [_further_table(study, others), _transfer_table(study)]


def _further_table(study: Study, tests: list[str]) -> Table:
    shown = [(test, group) for test in tests for group in study.headline_groups]
    rows = []
    for method in study.methods:
        for rule in PICKS:
            scores = [pick_score(study, method, rule, test, group) for test, group in shown]
            rows.append([method, rule, seeds(len(study.picked(rule, method))), *scores])

    score_columns = [columns.score(study, test, group) for test, group in shown]
    return Table(
        "further_tests",
        "Further test sets and slices",
        "No rule selects on these here; `--test NAME` audits one of them in place of "
        f"{study.test}. {SEEDS}",
        [columns.METHOD, columns.RULE, columns.SEEDS, *score_columns],
        rows,
    )


def _transfer_table(study: Study) -> Table:
    changes = transfer(study)
    scores = [score_name(test, study.objective) for test in study.tests]
    examples = study.words.examples_in(study.objective)
    why_not = f"one of the two has no {examples}" if study.is_scored else study.why_unscored

    rows = []
    for method in study.methods:
        of_method = changes[changes["method"] == method]
        for test in study.tests:
            by_seed = of_method[of_method["chosen_on"] == test]
            cells = [
                mean(by_seed[score], why_not, study.scale_of_column(score).signed_style)
                for score in scores
            ]
            rows.append([method, test, seeds(len(by_seed)), *cells])

    change_columns = [Column(f"change_on_{test}", f"Change on {test}") for test in study.tests]
    return Table(
        "transfer",
        "Does tuning to one test set help on another?",
        "The pick that each test set would make, scored on every test set, as its gain over the "
        f"honest pick ({examples}). On the set that chose it, that is the selection gap. A slice "
        f"shares its {study.words.examples}, and so its luck, with the set that it was cut from. "
        f"{SEEDS}",
        [columns.METHOD, Column("chosen_on", "Chosen on"), columns.SEEDS, *change_columns],
        rows,
    )
