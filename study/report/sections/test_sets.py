"""The test sets themselves, and whether what was tuned to one holds on another."""

from study.audit.study import Study
from study.report.document import SEEDS, Block, Cell, Table, mean, number, seeds
from study.report.sections.picks import score


def blocks(study: Study) -> list[Block]:
    others = [test for test in study.tests if test != study.test]
    found: list[Block] = [_further_tests(study, others), _transfer(study)] if others else []
    return [*found, _pairs(study)] if study.manifest.data.pairs else found


def split_check(study: Study) -> list[Block]:
    if not (check := study.records.split_check):
        return []
    split, rows = study.manifest.data.slices.get(study.test, study.test), list[list[Cell]]()
    for kind in study.answer_types:
        if (trained := check.of("train", kind)) and (tested := check.of(split, kind)):
            scores = (
                trained.confounder_alone,
                tested.confounder_alone,
                tested.train_prior,
                tested.constant_score,
            )
            rows.append([kind, *(number(own, "") for own in scores), tested.constant_answer])
    caption = (
        f"Accuracy from the {check.confounder.replace('_', ' ')} alone, with the answers that suit each side. Then, on "
        f"{split}: with the answers that suit train, and with the best single answer. Near 100 on both sides, the "
        "task is only to flip the answer."
    )
    heads = [
        "Questions",
        "On train",
        "On the test set",
        "Train's prior",
        "Best constant",
        "Its answer",
    ]
    return [
        Table("split_check", "What the split gives away without the image", caption, heads, rows)
    ]


def _pairs(study: Study) -> Table:
    why_not = "no pair has both of its questions scored" if study.is_scored else study.why_unscored
    rows: list[list[Cell]] = [
        [
            method,
            name,
            rule,
            seeds(len(picks)),
            *(
                mean(picks.get(f"{name}_{share}", []), why_not)
                for share in ("both_right", "same_answer")
            ),
        ]
        for method in study.methods
        for name in study.manifest.data.pairs
        for rule in ("in_domain", "oracle")
        for picks in [study.picked(rule, method)]
    ]
    return Table(
        "pairs",
        "Counterfactual pairs",
        "A pair is one question about two images that call for different answers. Both right is the percentage of "
        f"pairs where both answers earn credit. A model that ignores the image gives the same answer to all. {SEEDS}",
        ["Method", "Pairs", "Rule", "Seeds", "Both right", "Same answer"],
        rows,
    )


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
    return Table("further_tests", "Further test sets and slices", caption, heads, rows)


def _transfer(study: Study) -> Table:
    gained, rows = study.transfer, list[list[Cell]]()
    for method in study.methods:
        for test in study.tests:
            own = gained[(gained["method"] == method) & (gained["chosen_on"] == test)]
            why_not = (
                f"one of the two has no {study.objective} questions"
                if study.is_scored
                else study.why_unscored
            )
            cells = [
                mean(own[f"{other}_{study.objective}"], why_not, "+.1f") for other in study.tests
            ]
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
