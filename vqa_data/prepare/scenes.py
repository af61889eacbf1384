"""Generated scenes. They are built to have a misleading prior: an illustration, never evidence for a method.

A scene holds one kind of animal, of vehicle and of furniture, each in one colour and some number, among clutter.
"""

from dataclasses import dataclass

import numpy as np

from vqa_data.prepare.cues import CueSet
from vqa_data.prepare.regions.source import ImageRegions, Source
from vqa_data.question import Question, make_question

IMAGES = 3000
QUESTIONS_PER_IMAGE = 6
SHIFT = 0.85
WIDTH = 48
NOISE = 0.3
SLIP = 0.1  # How often one of the ten answers is drawn at random.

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
    questions: list[Question]
    source: Source
    cues: CueSet


@dataclass(frozen=True)
class _Group:
    name: str
    colour: str
    count: int
    naming_question: str = ""


def generate(seed: int, images: int = IMAGES) -> Scenes:
    rng = np.random.default_rng([seed, 1])
    traits = [*_CLASSES, *_COLOURS, *_COUNTS]
    looks = dict(zip(traits, rng.normal(0, 0.4, (len(traits), WIDTH)), strict=True))
    questions, scenes, cues = [], [], {}
    for image in range(1, images + 1):
        subjects = [
            _Group(
                _skewed(family, rng), _skewed(_COLOURS, rng), int(_skewed(_COUNTS, rng)), question
            )
            for question, family in _FAMILIES.items()
        ]
        clutter = [
            _Group(_skewed(_CLUTTER, rng), _skewed(_COLOURS, rng), 1)
            for _ in range(rng.integers(4))
        ]
        objects = [group for group in subjects + clutter for _ in range(group.count)]
        objects = [objects[index] for index in rng.permutation(len(objects))]
        features = np.array(
            [looks[o.name] + looks[o.colour] + looks[str(o.count)] for o in objects]
        )
        corners = rng.uniform(0, 700, (len(objects), 2))
        boxes = np.hstack([corners, corners + rng.uniform(80, 300, corners.shape)])
        classes = np.array([_CLASSES.index(group.name) for group in objects])
        scenes.append(
            ImageRegions(str(image), rng.normal(features, NOISE), boxes, classes, (1000, 1000))
        )
        for number, choice in enumerate(rng.permutation(len(subjects) * 5)[:QUESTIONS_PER_IMAGE]):
            subject = subjects[choice // 5]
            wording, truth, options = _ask(subject, choice % 5, rng)
            answers = [
                options[rng.integers(len(options))] if slip else truth
                for slip in rng.random(10) < SLIP
            ]
            questions.append(make_question(f"{image}{number:03d}", str(image), wording, answers))
            cues[questions[-1].id] = np.array([group is subject for group in objects], np.float32)
    rows = [(f"scene {scene.image}", lambda scene=scene: scene) for scene in scenes]
    return Scenes(
        questions, Source("Scenes", f"scenes-{seed}", lambda: iter(rows), images, _CLASSES), cues
    )


def _skewed(options: list[str], rng: np.random.Generator) -> str:
    """Earlier options are commoner, which gives each question type a prior worth learning."""
    return options[min(int(rng.triangular(0, 0, len(options) + 0.5)), len(options) - 1)]


def _ask(subject: _Group, template: int, rng: np.random.Generator) -> tuple[str, str, list[str]]:
    """A question about the subject, its true answer and the answers that it could have had."""
    family, truthful = _FAMILIES[subject.naming_question], rng.random() < 0.5

    def claimed(truth: str, options: list[str]) -> str:
        return (
            truth if truthful else _skewed([option for option in options if option != truth], rng)
        )

    verdict = "yes" if truthful else "no"
    return [
        (subject.naming_question, subject.name, family),
        (f"What color is the {subject.name}?", subject.colour, _COLOURS),
        (f"How many {subject.name}s are there?", str(subject.count), _COUNTS),
        (f"Is there a {claimed(subject.name, family)} in the picture?", verdict, _YES_NO),
        (f"Is the {subject.name} {claimed(subject.colour, _COLOURS)}?", verdict, _YES_NO),
    ][template]
