"""The test sets themselves, and whether what was tuned to one holds on another."""

from study.audit.study import Study
from study.report.document import SEEDS, Block, Cell, Table, mean, seeds
from study.report.sections.picks import score


def blocks(study: Study) -> list[Block]:
    others = [test for test in study.tests if test != study.test]
    return [_further_tests(study, others), _transfer(study)] if others else []


def split_check(study: Study) -> list[Block]:
    return []


def _further_tests(study: Study, tests: list[str]) -> Table:
    columns = [(test, kind) for test in tests for kind in study.headline_types]
    rows = [
        [
            method,
            rule,
            seeds(len(picks)),
            *(score(study, picks, *column, study.why_no_pick(method, rule)) for column in columns),
        ]
        for method in study.methods
        for rule in ("in_domain", "oracle")
        for picks in [study.picked(rule, method)]
    ]
    heads = ["Method", "Rule", "Seeds", *(" ".join(column) for column in columns)]
    caption = f"No rule selects on these here; `--test NAME` audits one of them in place of {study.test}. {SEEDS}"
    return Table("further_tests", "Further test sets", caption, heads, rows)


def _transfer(study: Study) -> Table:
    gained, rows = study.transfer, list[list[Cell]]()
    for method in study.methods:
        for test in study.tests:
            own = gained[(gained["method"] == method) & (gained["chosen_on"] == test)]
            why_not = f"one of the two has no {study.objective} questions" if study.is_scored else study.why_unscored
            cells = [mean(own[f"{other}_{study.objective}"], why_not, "+.1f") for other in study.tests]
            rows.append([method, test, seeds(len(own)), *cells])
    return Table(
        "transfer",
        "Does tuning to one test set help on another?",
        f"The pick that each test set would make, scored on every test set, less the honest pick's score there "
        f"({study.objective} questions). On the set that chose it, that is the selection gap. A slice shares its "
        f"questions, and so its luck, with the set that it was cut from. {SEEDS}",
        ["Method", "Chosen on", "Seeds", *(f"On {test}" for test in study.tests)],
        rows,
    )
