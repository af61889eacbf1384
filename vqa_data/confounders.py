"""A confounder predicts the answer in training and misleads in the test.

A changing-priors split is made on one of them.
"""

from collections import Counter
from collections.abc import Sequence
from itertools import chain

from study.errors import InputError
from vqa_data.regions import RegionStore
from vqa_data.text import Tokenising, content_words, spaced


def keywords(texts: Sequence[str], tokenising: Tokenising) -> list[str]:
    """Return each question's keyword: its content word that is commonest among all questions."""
    words_by_question = [content_words(spaced(text, tokenising)) for text in texts]
    uses = Counter(chain.from_iterable(words_by_question))
    return [max(words, key=lambda word: uses[word], default="") for words in words_by_question]


def commonest_objects(images: Sequence[str], store: RegionStore | None) -> list[str]:
    """Return the id of each image's commonest object class, as text."""
    if store is None or store.classes.max() < 0:
        raise InputError(
            "--confounder objects needs regions with classes: --objects, or LXMERT's TSV files."
        )
    commonest = {}
    for image in set(images):
        counts = Counter(store.classes[store.span(store.rows[image])].tolist())
        commonest[image] = str(counts.most_common(1)[0][0]) if counts else ""
    return [commonest[image] for image in images]
