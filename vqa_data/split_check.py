"""A check of the split itself: how far one gets on each side without looking at the image, or even the question."""

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from study.errors import some_of
from vqa_data.accuracy import in_display_order
from vqa_data.confounders import commonest_objects, keywords
from vqa_data.dataset import OPEN_SPLITS, DataSet
from vqa_data.sealed import SealedAnswers

SETTLED = 95.0  # Annotators disagree, so even a confounder that decides every answer scores a little under 100.
FEWEST_QUESTIONS = 50  # With fewer, a side may look settled by chance.
_ORIGINAL_SPLITS = ("train", "val", "id_test", "ood_test")


class Shortcuts(msgspec.Struct):
    """Accuracies in percent, on one split's questions of one answer type, or of "all"."""

    split: str
    answer_type: str
    questions: int
    # Each value of the confounder gets the candidate that is best for it...
    confounder_alone: float  # ...on this split. It is chosen on one half of the questions and scored on the other.
    train_prior: float  # ...on `train`.
    constant_answer: str  # The candidate that scores best here when it is given to every question.
    constant_score: float


class SplitCheck(msgspec.Struct):
    confounder: str
    shortcuts: list[Shortcuts]
    warnings: list[str]  # Empty unless the split is degenerate.

    def of(self, split: str, answer_type: str = "all") -> Shortcuts | None:
        return next(
            (row for row in self.shortcuts if (row.split, row.answer_type) == (split, answer_type)),
            None,
        )


def check_split(data: DataSet, sealed: SealedAnswers) -> SplitCheck:
    confounder = data.manifest.confounder or "question_type"
    values = _confounder_codes(data, confounder)
    labels = {split: data.labels(split) for split in OPEN_SPLITS} | sealed.labels
    size, train = 1 + max(codes.max() for codes in values.values()), labels["train"]
    check = SplitCheck(confounder, [], [])
    kinds = in_display_order(
        {"all", *(kind for each in labels.values() for kind in each.answer_types.categories)}
    )
    for kind in kinds:
        trained = train.rows(kind)
        prior = _best_answers(train.credits[trained], values["train"][trained], size)
        for split, own in labels.items():
            if len(rows := own.rows(kind)):
                credits, codes = own.credits[rows], values[split][rows]
                constants = 100 * credits.sum(axis=0) / len(rows)
                found = Shortcuts(
                    split,
                    kind,
                    len(rows),
                    confounder_alone=_cross_fitted(credits, codes, size),
                    train_prior=100 * _earned(credits, prior[codes]) / len(rows),
                    constant_answer=data.vocabulary.answers[constants.argmax()],
                    constant_score=float(constants.max()),
                )
                check.shortcuts.append(found)
    check.warnings = _warnings(check, kinds, made_by_shift=data.manifest.shift is not None)
    return check


def _confounder_codes(data: DataSet, confounder: str) -> dict[str, NDArray[np.int64]]:
    asked = pd.concat({split: data.questions(split) for split in data.manifest.sizes})
    if confounder == "keyword":
        # Counted over the questions that the split was made from.
        original = asked.index.isin(_ORIGINAL_SPLITS, level=0)
        values = np.array(keywords(asked["text"].tolist(), data.manifest.tokenising), object)
        if not original.all():
            values[original] = keywords(asked["text"][original].tolist(), data.manifest.tokenising)
    elif confounder == "objects":
        values = np.array(commonest_objects(asked["image"].tolist(), data.regions), object)
    else:
        values = asked["question_type"].to_numpy(object)
    codes = pd.Series(pd.factorize(values)[0], asked.index)
    return {split: codes[split].to_numpy() for split in data.manifest.sizes}


def _best_answers(
    credits: sparse.csr_array, codes: NDArray[np.int64], size: int
) -> NDArray[np.int64]:
    """For each value of the confounder. One that earns nothing gets the answer that is best overall."""
    members = sparse.csr_array(
        (np.ones(len(codes)), (codes, np.arange(len(codes)))), (size, len(codes))
    )
    totals = members @ credits
    return np.asarray(
        np.where(totals.sum(axis=1) > 0, totals.argmax(axis=1), credits.sum(axis=0).argmax())
    )


def _earned(credits: sparse.csr_array, answers: NDArray[np.int64]) -> float:
    return float(credits[np.arange(len(answers)), answers].sum()) if len(answers) else 0.0


def _cross_fitted(credits: sparse.csr_array, codes: NDArray[np.int64], size: int) -> float:
    """Scoring the questions that chose the answers would make any confounder with many values look perfect."""
    first, second = np.array_split(np.random.default_rng(0).permutation(len(codes)), 2)
    earned = sum(
        _earned(credits[scored], _best_answers(credits[chosen], codes[chosen], size)[codes[scored]])
        for chosen, scored in ((first, second), (second, first))
    )
    return 100 * earned / len(codes)


def _warnings(check: SplitCheck, kinds: list[str], made_by_shift: bool) -> list[str]:
    settled = []
    for kind in kinds:
        train, test = check.of("train", kind), check.of("ood_test", kind)
        if not (train and test) or min(train.questions, test.questions) < FEWEST_QUESTIONS:
            continue
        # An answer type with one answer, such as "unanswerable", is settled too, but alike on both sides.
        if (
            min(train.confounder_alone, test.confounder_alone) >= SETTLED
            and test.train_prior < SETTLED / 2
        ):
            settled.append((kind, train, test))
    if not settled:
        return []
    _, train, test = settled[0]
    names = some_of([kind for kind, _, _ in settled], 3)
    return [
        f"The split is degenerate: the {check.confounder.replace('_', ' ')} alone settles {names} questions. It "
        f"scores {train.confounder_alone:.1f} on train and {test.confounder_alone:.1f} on ood_test, where train's "
        f"answers score {test.train_prior:.1f}. A method can gain there by avoiding those answers, without seeing "
        f"the image.{' Prepare it with a lower --shift, such as 0.6.' if made_by_shift else ''}"
    ]
