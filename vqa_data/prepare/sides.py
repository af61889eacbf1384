"""`read_sides` reads the splits that the user's files give, and checks for leaks between them."""

from study.errors import DamagedRows, InputError, some_of
from vqa_data.prepare.recipe import Recipe
from vqa_data.question import Question
from vqa_data.readers.questions import QuestionReader

Sides = dict[str, list[Question]]  # The questions by split.


def read_sides(recipe: Recipe, damage: DamagedRows) -> Sides:
    """Return the questions of each split that has files of its own."""
    reader = QuestionReader(recipe.column, damage, recipe.split_answers or None)
    sides = {
        split: reader.questions(files.questions, files.annotations, id_prefix=f"{split}-")
        for split, files in recipe.sides.items()
    }
    reader.finish()
    _check_no_leak_from("train", "training", sides, recipe)
    _check_no_leak_from("val", "validation", sides, recipe)
    _check_val_is_no_test(sides, recipe)
    return sides


def _check_no_leak_from(open_split: str, description: str, sides: Sides, recipe: Recipe) -> None:
    """Refuse a question of an open split that is also in a split that it should be kept from."""
    other_splits = [split for split in sides if split not in ("train", open_split)]
    if open_split not in sides or not other_splits:
        return
    seen = {_identity(question) for question in sides[open_split]}
    for split in other_splits:
        leaked_ids = [question.id for question in sides[split] if _identity(question) in seen]
        if leaked_ids:
            raise InputError(
                f"{some_of(recipe.sides[split].questions)}: question {some_of(leaked_ids)} is also "
                f"among the {description} questions. Remove it from one side."
            )


def _identity(question: Question) -> tuple[str, str, str]:
    # Ids may start again in each split, so the image and the wording must be the same too.
    return question.id, question.image, question.text


def _check_val_is_no_test(sides: Sides, recipe: Recipe) -> None:
    """Refuse a validation set that is mostly a test set under other ids, or under none.

    Some data sets repeat a few questions. That is allowed, and `inspect` warns of it.
    """
    in_val = {(question.image, question.text) for question in sides.get("val", ())}
    if not in_val:
        return
    for split, questions in sides.items():
        if split in ("train", "val"):
            continue
        repeats = sum((question.image, question.text) in in_val for question in questions)
        if repeats > min(len(questions), len(in_val)) / 2:
            raise InputError(
                f"{some_of(recipe.val_questions)} and {some_of(recipe.sides[split].questions)} "
                f"share {repeats:,} questions, so the search would be scored on {split}. "
                "Give other --val-questions, or none."
            )
