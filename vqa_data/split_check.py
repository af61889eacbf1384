"""`check_split` measures how far one gets on each split without looking at the image."""

import msgspec
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import sparse

from study.errors import some_of
from vqa_data.accuracy import in_display_order
from vqa_data.confounders import commonest_objects, keywords
from vqa_data.dataset import OPEN_SPLITS, USUAL_SPLITS, DataSet
from vqa_data.sealed import SealedAnswers

# Annotators disagree, so even a confounder that decides every answer scores a little under 100.
SETTLED = 95.0
# With fewer questions, a side may look settled by chance.
FEWEST_QUESTIONS = 50


class Shortcuts(msgspec.Struct):
    """These are the accuracies of three shortcuts on one split and answer type, in percent."""

    split: str
    answer_type: str  # Or "all".
    questions: int
    # Each value of the confounder gets the candidate that is best for it on this split. The
    # candidate is chosen on one half of the questions and scored on the other.
    confounder_alone: float
    # Each value of the confounder gets the candidate that is best for it on `train`.
    train_prior: float
    # This candidate scores best here when it is given to every question.
    constant_answer: str
    constant_score: float


class SplitCheck(msgspec.Struct):
    """The check holds the shortcuts' accuracies for every split and answer type."""

    confounder: str
    shortcuts: list[Shortcuts]
    warnings: list[str]  # Empty unless the split is degenerate.

    def of(self, split: str, answer_type: str = "all") -> Shortcuts | None:
        """Return the shortcuts of one split and answer type, or None if it has no questions."""
        for shortcuts in self.shortcuts:
            if shortcuts.split == split and shortcuts.answer_type == answer_type:
                return shortcuts
        return None


def check_split(data: DataSet, sealed: SealedAnswers) -> SplitCheck:
    """Score the shortcuts on every split, and warn if the confounder alone settles the answers."""
    confounder = data.manifest.confounder or "question_type"
    codes_by_split = _confounder_codes(data, confounder)
    code_count = 1 + max(codes.max() for codes in codes_by_split.values())
    labels_by_split = {split: data.labels(split) for split in OPEN_SPLITS} | sealed.labels
    train = labels_by_split["train"]

    present_types = {"all"}
    for labels in labels_by_split.values():
        present_types.update(labels.answer_types.categories)
    answer_types = in_display_order(present_types)

    check = SplitCheck(confounder, shortcuts=[], warnings=[])
    for answer_type in answer_types:
        train_rows = train.rows(answer_type)
        train_codes = codes_by_split["train"][train_rows]
        prior = _best_answers(train.credits[train_rows], train_codes, code_count)
        for split, labels in labels_by_split.items():
            rows = labels.rows(answer_type)
            if not len(rows):
                continue
            credits = labels.credits[rows]
            codes = codes_by_split[split][rows]
            constant_scores = 100 * credits.sum(axis=0) / len(rows)
            shortcuts = Shortcuts(
                split=split,
                answer_type=answer_type,
                questions=len(rows),
                confounder_alone=_cross_fitted_accuracy(credits, codes, code_count),
                train_prior=100 * _total_credit(credits, prior[codes]) / len(rows),
                constant_answer=data.vocabulary.answers[constant_scores.argmax()],
                constant_score=float(constant_scores.max()),
            )
            check.shortcuts.append(shortcuts)
    check.warnings = _warnings(check, answer_types, made_by_shift=data.manifest.shift is not None)
    return check


def _confounder_codes(data: DataSet, confounder: str) -> dict[str, NDArray[np.int64]]:
    """Return each question's value of the confounder as a number from 0, by split."""
    questions = pd.concat({split: data.questions(split) for split in data.manifest.sizes})
    if confounder == "keyword":
        texts = questions["text"]
        tokenising = data.manifest.tokenising
        values = np.array(keywords(texts.tolist(), tokenising), object)
        # The split was made without the extra test sets, whose words must not change its keywords.
        was_split = questions.index.isin(USUAL_SPLITS, level=0)
        if not was_split.all():
            values[was_split] = keywords(texts[was_split].tolist(), tokenising)
    elif confounder == "objects":
        values = np.array(commonest_objects(questions["image"].tolist(), data.regions), object)
    else:
        values = questions["question_type"].to_numpy(object)
    codes, _ = pd.factorize(values)
    indexed_codes = pd.Series(codes, questions.index)
    return {split: indexed_codes[split].to_numpy() for split in data.manifest.sizes}


def _best_answers(
    credits: sparse.csr_array, codes: NDArray[np.int64], code_count: int
) -> NDArray[np.int64]:
    """Return the candidate that earns most for each value of the confounder.

    A value for which nothing earns credit gets the candidate that is best overall.
    """
    questions = len(codes)
    membership = sparse.csr_array(
        (np.ones(questions), (codes, np.arange(questions))), shape=(code_count, questions)
    )
    totals = membership @ credits
    best_overall = credits.sum(axis=0).argmax()
    return np.asarray(np.where(totals.sum(axis=1) > 0, totals.argmax(axis=1), best_overall))


def _total_credit(credits: sparse.csr_array, answers: NDArray[np.int64]) -> float:
    if not len(answers):
        return 0.0
    return float(credits[np.arange(len(answers)), answers].sum())


def _cross_fitted_accuracy(
    credits: sparse.csr_array, codes: NDArray[np.int64], code_count: int
) -> float:
    """Choose the best answers on each half of the questions, and score them on the other half.

    Scoring the questions that chose them would make any confounder with many values look perfect.
    """
    shuffled = np.random.default_rng(0).permutation(len(codes))
    first, second = np.array_split(shuffled, 2)
    earned = 0.0
    for choosing, scoring in ((first, second), (second, first)):
        best = _best_answers(credits[choosing], codes[choosing], code_count)
        earned += _total_credit(credits[scoring], best[codes[scoring]])
    return 100 * earned / len(codes)


def _warnings(check: SplitCheck, answer_types: list[str], made_by_shift: bool) -> list[str]:
    settled = []
    for answer_type in answer_types:
        train = check.of("train", answer_type)
        test = check.of("ood_test", answer_type)
        if train and test and _is_degenerate(train, test):
            settled.append((train, test))
    if not settled:
        return []

    confounder = check.confounder.replace("_", " ")
    settled_types = some_of([train.answer_type for train, _ in settled], 3)
    train, test = settled[0]
    warning = (
        f"The split is degenerate: the {confounder} alone settles {settled_types} questions. "
        f"It scores {train.confounder_alone:.1f} on train and {test.confounder_alone:.1f} on "
        f"ood_test, where train's answers score {test.train_prior:.1f}. A method can gain there by "
        "avoiding those answers, without seeing the image."
    )
    if made_by_shift:
        warning += " Prepare it with a lower --shift, such as 0.6."
    return [warning]


def _is_degenerate(train: Shortcuts, test: Shortcuts) -> bool:
    """Return whether the confounder settles the answers on both sides, in different ways."""
    if min(train.questions, test.questions) < FEWEST_QUESTIONS:
        return False
    is_settled = min(train.confounder_alone, test.confounder_alone) >= SETTLED
    # A type with one answer, such as "unanswerable", is settled too, but alike on both sides.
    sides_differ = test.train_prior < SETTLED / 2
    return is_settled and sides_differ
