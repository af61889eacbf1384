"""What a changing-priors split is made on: a thing that predicts the answer in training and misleads in the test."""

from collections import Counter
from collections.abc import Sequence
from typing import Literal

from study.errors import InputError
from vqa_data.regions import RegionStore
from vqa_data.text import Tokenising, content_words, spaced

Confounder = Literal["question_type", "keyword", "objects"]


def keywords(texts: Sequence[str], tokenising: Tokenising) -> list[str]:
    """Each question's content word that is commonest among them all."""
    words = [content_words(spaced(text, tokenising)) for text in texts]
    uses = Counter(word for question in words for word in question)
    return [max(question, key=uses.__getitem__, default="") for question in words]


def commonest_objects(images: Sequence[str], store: RegionStore | None) -> list[str]:
    if store is None or store.classes.max() < 0:
        raise InputError(
            "--confounder objects needs regions with classes: --objects, or LXMERT's TSV files."
        )
    commonest = {}
    for image in set(images):
        classes = Counter(store.classes[store.span(store.rows[image])].tolist())
        commonest[image] = str(max(classes, key=classes.__getitem__, default=""))
    return [commonest[image] for image in images]
