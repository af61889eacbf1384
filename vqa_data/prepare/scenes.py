"""`generate` makes the built-in scenes.

They are built to have a misleading prior, so they are an illustration and never evidence for a
method. A scene holds one kind of animal, of vehicle and of furniture, each in one colour and some
number, among clutter.

Stored studies are bound to the scenes of their seed, so the order of the random draws must stay.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from vqa_data.prepare.cues import CueSet
from vqa_data.prepare.regions.source import ImageRegions, RegionSource, Row
from vqa_data.question import Question, make_question

IMAGES = 3000
QUESTIONS_PER_IMAGE = 6
SHIFT = 0.85
WIDTH = 48
NOISE = 0.3
SLIP = 0.1  # How often one of the ten answers is drawn at random.

_ANNOTATORS = 10
_TEMPLATES = 5  # `_ask` has this many kinds of question about each subject.
# Each family of classes is listed under the question that asks for its member's name.
_FAMILIES = {
    "What animal is in the picture?": ["dog", "cat", "horse", "cow", "bird"],
    "What kind of vehicle is this?": ["car", "truck", "train", "boat", "bike"],
    "What type of furniture is shown?": ["chair", "table", "bed", "desk", "sofa"],
}
_CLUTTER = ["tree", "wall", "sky", "road"]
_CLASSES = [name for family in _FAMILIES.values() for name in family] + _CLUTTER
_COLOURS = ["red", "blue", "green", "white", "black", "brown"]
_COUNTS = ["1", "2", "3", "4"]
_YES_NO = ["yes", "no"]


@dataclass(frozen=True)
class Scenes:
    """The scenes come with their questions, their regions, and the regions that truly matter."""

    questions: list[Question]
    source: RegionSource
    cues: CueSet


@dataclass(frozen=True)
class _ObjectGroup:
    """A group is all of a scene's objects of one kind, which share a colour."""

    name: str
    colour: str
    count: int
    naming_question: str = ""  # Clutter has none.


def generate(seed: int, images: int = IMAGES) -> Scenes:
    """Generate scenes and questions about them. The same seed always gives the same ones."""
    rng = np.random.default_rng([seed, 1])
    traits = [*_CLASSES, *_COLOURS, *_COUNTS]
    trait_vectors = dict(zip(traits, rng.normal(0, 0.4, (len(traits), WIDTH)), strict=True))

    questions = []
    cues = {}
    regions_by_image = {}
    for image in map(str, range(1, images + 1)):
        subjects = _draw_subjects(rng)
        objects = _draw_objects(subjects, rng)
        regions_by_image[image] = _draw_regions(image, objects, trait_vectors, rng)
        choices = rng.permutation(len(subjects) * _TEMPLATES)[:QUESTIONS_PER_IMAGE]
        for number, choice in enumerate(choices):
            subject_index, template = divmod(choice, _TEMPLATES)
            subject = subjects[subject_index]
            wording, truth, options = _ask(subject, template, rng)
            answers = _draw_answers(truth, options, rng)
            question = make_question(f"{image}{number:03d}", image, wording, answers)
            questions.append(question)
            cues[question.id] = np.array([group is subject for group in objects], np.float32)

    def rows() -> Iterator[Row]:
        for image in regions_by_image:
            yield f"scene {image}", partial(regions_by_image.__getitem__, image)

    source = RegionSource("Scenes", f"scenes-{seed}", rows, length=images, class_names=_CLASSES)
    return Scenes(questions, source, cues)


def _draw_subjects(rng: np.random.Generator) -> list[_ObjectGroup]:
    """Draw the groups that a scene's questions are about, one from each family."""
    subjects = []
    for naming_question, family in _FAMILIES.items():
        name = _draw_skewed(family, rng)
        colour = _draw_skewed(_COLOURS, rng)
        count = int(_draw_skewed(_COUNTS, rng))
        subjects.append(_ObjectGroup(name, colour, count, naming_question))
    return subjects


def _draw_objects(subjects: list[_ObjectGroup], rng: np.random.Generator) -> list[_ObjectGroup]:
    """Add clutter to the subjects, and return the group of every object, in random order."""
    groups = list(subjects)
    for _ in range(rng.integers(4)):
        name = _draw_skewed(_CLUTTER, rng)
        colour = _draw_skewed(_COLOURS, rng)
        groups.append(_ObjectGroup(name, colour, count=1))
    objects = [group for group in groups for _ in range(group.count)]
    return [objects[index] for index in rng.permutation(len(objects))]


def _draw_regions(
    image: str,
    objects: list[_ObjectGroup],
    trait_vectors: dict[str, NDArray[np.float64]],
    rng: np.random.Generator,
) -> ImageRegions:
    """Give each object a random box, and features that are the noisy sum of its traits' vectors."""
    top_left = rng.uniform(0, 700, (len(objects), 2))
    bottom_right = top_left + rng.uniform(80, 300, top_left.shape)
    clean_features = [
        trait_vectors[group.name] + trait_vectors[group.colour] + trait_vectors[str(group.count)]
        for group in objects
    ]
    return ImageRegions(
        image,
        features=rng.normal(np.array(clean_features), NOISE),
        boxes=np.hstack([top_left, bottom_right]),
        classes=np.array([_CLASSES.index(group.name) for group in objects]),
        size=(1000, 1000),
    )


def _draw_answers(truth: str, options: list[str], rng: np.random.Generator) -> list[str]:
    """Draw the annotators' answers, each of which is true unless its annotator slips."""
    slips = rng.random(_ANNOTATORS) < SLIP
    return [options[rng.integers(len(options))] if slip else truth for slip in slips]


def _draw_skewed(options: list[str], rng: np.random.Generator) -> str:
    """Draw earlier options more often, which gives each question type a prior worth learning."""
    index = int(rng.triangular(0, 0, len(options) + 0.5))
    return options[min(index, len(options) - 1)]


def _ask(
    subject: _ObjectGroup, template: int, rng: np.random.Generator
) -> tuple[str, str, list[str]]:
    """Return a question about the subject, its true answer, and the answers it could have had."""
    family = _FAMILIES[subject.naming_question]
    is_claim_true = rng.random() < 0.5
    if is_claim_true:
        claimed_name = subject.name
        claimed_colour = subject.colour
    else:
        other_names = [name for name in family if name != subject.name]
        other_colours = [colour for colour in _COLOURS if colour != subject.colour]
        claimed_name = _draw_skewed(other_names, rng)
        claimed_colour = _draw_skewed(other_colours, rng)
    yes_or_no = "yes" if is_claim_true else "no"
    templates = [
        (subject.naming_question, subject.name, family),
        (f"What color is the {subject.name}?", subject.colour, _COLOURS),
        (f"How many {subject.name}s are there?", str(subject.count), _COUNTS),
        (f"Is there a {claimed_name} in the picture?", yes_or_no, _YES_NO),
        (f"Is the {subject.name} {claimed_colour}?", yes_or_no, _YES_NO),
    ]
    return templates[template]
