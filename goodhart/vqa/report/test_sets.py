"""What a VQA test set gives away without the image, and its counterfactual pairs."""

from itertools import product

from goodhart.vqa.answers import split_check
from goodhart.vqa.details import PAIR_MEASURES, split_of_pairs
from goodhart.vqa.report.data_set import data_of
from study.audit.study import Study
from study.record.splits import TRAIN, score_name
from study.report import columns
from study.report.document import SEEDS, Block, Column, Table, mean, number, seeds
from study.report.wording import PICKS


def split_check_blocks(study: Study) -> list[Block]:
    """Return the table of the shortcuts' scores, if the record holds the check of the split."""
    check = split_check(study.record)
    if check is None:
        return []
    split = study.record.whole_split(study.test)  # The check covers no slice.
    rows = []
    for answer_type in study.groups:
        trained = check.of(TRAIN, answer_type)
        tested = check.of(split, answer_type)
        if trained and tested:
            rows.append(
                [
                    answer_type,
                    number(trained.confounder_alone, ""),
                    number(tested.confounder_alone, ""),
                    number(tested.train_prior, ""),
                    number(tested.constant_score, ""),
                    tested.constant_answer,
                ]
            )
    confounder = check.confounder.replace("_", " ")
    table = Table(
        "split_check",
        "What the split gives away without the image",
        f"Accuracy from the {confounder} alone, with the answers that suit each side. Then, on "
        f"{split}: with the answers that suit train, and with the best single answer. Near 100 on "
        "both sides, the task is only to flip the answer.",
        [
            columns.group(study),
            Column("confounder_on_train", f"{confounder.capitalize()} alone, on train"),
            Column("confounder_on_test", f"{confounder.capitalize()} alone, on test"),
            Column("train_prior", "Train's answers, on test"),
            Column("best_constant", "Best constant"),
            Column("constant_answer", "Its answer"),
        ],
        rows,
    )
    return [table]


def pair_blocks(study: Study) -> list[Block]:
    """Return the table of the scores on counterfactual pairs, if the data set has any."""
    data = data_of(study)
    if data is None or not data.pairs:
        return []
    why_not = "no pair has both of its questions scored" if study.is_scored else study.why_unscored
    rows = []
    pair_sets = [split_of_pairs(name, data) for name in data.pairs]
    for method, pairs, rule in product(study.methods, pair_sets, PICKS):
        picks = study.picked(rule, method)
        shares = [mean(picks[score_name(pairs, measure)], why_not) for measure in PAIR_MEASURES]
        rows.append([method, pairs, rule, seeds(len(picks)), *shares])
    table = Table(
        "pairs",
        "Counterfactual pairs",
        "A pair is one question about two images that call for different answers. Both right is "
        "the percentage of pairs where both answers earn credit. A model that ignores the image "
        f"gives the same answer to all. {SEEDS}",
        [
            columns.METHOD,
            Column("pairs", "Pairs"),
            columns.RULE,
            columns.SEEDS,
            Column("both_right", "Both right"),
            Column("same_answer", "Same answer"),
        ],
        rows,
    )
    return [table]
