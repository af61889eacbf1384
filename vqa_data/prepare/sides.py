"""The questions of each split that the user's files give, checked for leaks between them."""

from study.errors import DamagedRows, InputError, some_of
from vqa_data.prepare.recipe import Recipe
from vqa_data.question import Question
from vqa_data.readers.questions import QuestionReader

Sides = dict[str, list[Question]]


def read_sides(recipe: Recipe, damage: DamagedRows) -> Sides:
    reader = QuestionReader(recipe.columns, damage, recipe.answer_separator)
    sides = {
        name: reader.questions(files.questions, files.annotations, id_prefix=f"{name}-")
        for name, files in recipe.sides.items()
    }
    reader.finish()
    # An id may start again in each split, so a question is the same only if its image and wording are too.
    for source, called in (("train", "training"), ("val", "validation")):
        others = {
            name: questions for name, questions in sides.items() if name not in ("train", source)
        }
        seen = {(q.id, q.image, q.text) for q in sides.get(source, ())} if others else set()
        for name, questions in others.items():
            if shared := [q.id for q in questions if (q.id, q.image, q.text) in seen]:
                raise InputError(
                    f"{some_of(recipe.sides[name].questions)}: question {some_of(shared)} is also among the "
                    f"{called} questions. Remove it from one side."
                )
    _check_val_is_no_test(sides, recipe)
    return sides


def _check_val_is_no_test(sides: Sides, recipe: Recipe) -> None:
    """Under other ids, or none. Some data sets repeat a few questions, of which `inspect` warns."""
    validated = {(q.image, q.text) for q in sides.get("val", ())}
    for name, questions in sides.items():
        repeats = sum((q.image, q.text) in validated for q in questions) if validated else 0
        if name not in ("train", "val") and 2 * repeats > min(len(questions), len(validated)):
            raise InputError(
                f"{some_of(recipe.val.questions)} and {some_of(recipe.sides[name].questions)} share {repeats:,} "
                f"questions, so the search would be scored on {name}. Give other --val-questions, or none."
            )
