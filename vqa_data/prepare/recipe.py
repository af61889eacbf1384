"""The options of `goodhart prepare`, for the command line and for Python.

This module imports nothing large, so that `--help` is quick.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Literal

from study.options import Option
from study.places.address import Place

Confounder = Literal["question_type", "keyword", "objects"]
HoldoutBy = Literal["question", "image"]

Files = Sequence[Path]
NamedFiles = Mapping[str, Files]


def _files(text: str, metavar: str = "FILE") -> Option:
    return Option(text, metavar, "paths")


@dataclass(frozen=True)
class QuestionFiles:
    """These files give one split. Without annotations, the question files hold the answers too."""

    questions: Files = ()
    annotations: Files = ()


@dataclass(frozen=True, kw_only=True)
class Recipe:
    questions: Annotated[
        Files, _files("VQA questions, or a table of question, answer and image. May be repeated.")
    ] = ()
    annotations: Annotated[Files, _files("VQA annotations. May be repeated.")] = ()
    val_questions: Annotated[
        Files, _files("A validation set's questions, in place of a hold-out.")
    ] = ()
    val_annotations: Annotated[Files, _files("The validation set's annotations.")] = ()
    id_test_questions: Annotated[Files, _files("An in-domain test set's questions, likewise.")] = ()
    id_test_annotations: Annotated[Files, _files("The in-domain test set's annotations.")] = ()
    test_questions: Annotated[Files, _files("The OOD test set's questions.")] = ()
    test_annotations: Annotated[Files, _files("The OOD test set's annotations.")] = ()
    shift: Annotated[
        float | None,
        Option(
            "Make the test set: 0 is random, 1 keeps each (confounder, answer) group on one side. "
            "[default: 0.6]",
            "0..1",
        ),
    ] = None
    confounder: Annotated[
        Confounder | None, Option("What --shift acts on. [default: question_type]")
    ] = None
    extra_test: Annotated[
        NamedFiles,
        Option("A further sealed test set.", "NAME=QUESTIONS[,ANNOTATIONS]", "name=path,path"),
    ] = field(default_factory=dict)
    slice: Annotated[
        NamedFiles,
        Option("Question ids of a test set, to score by themselves.", "NAME=FILE", "name=paths"),
    ] = field(default_factory=dict)
    pairs: Annotated[
        NamedFiles,
        Option(
            "Pairs of a test set's question ids, as VQA v2 has them.", "NAME=FILE", "name=paths"
        ),
    ] = field(default_factory=dict)

    features: Annotated[
        Files,
        _files(
            "Bottom-up TSV, HDF5, a folder of per-image files, or a data set whose store to share.",
            "PATH",
        ),
    ] = ()
    objects: Annotated[
        Files,
        _files("COCO object instances or a folder of YOLO labels, in place of features.", "PATH"),
    ] = ()
    images: Annotated[
        Files, _files("Pictures to encode with --encoder: a folder, or Parquet files.", "DIR")
    ] = ()
    encoder: Annotated[
        str | None,
        Option("A Hugging Face name or a folder. [default: facebook/dinov2-small]", "MODEL"),
    ] = None

    column: Annotated[
        Mapping[str, str],
        Option(
            "A table's column for question, answer, image, id, question_type or answer_type.",
            "ROLE=NAME",
            "name=text",
        ),
    ] = field(default_factory=dict)
    split_answers: Annotated[
        str | None,
        Option("An answer lists parts, such as 'chair, table', in any order.", "SEPARATOR"),
    ] = None

    cues: Annotated[
        NamedFiles,
        Option("A cue set: by question id, a score for each region.", "NAME=FILE", "name=paths"),
    ] = field(default_factory=dict)
    explanations: Annotated[Files, _files("Sentences by question id, to derive cues from.")] = ()
    derive_cues: Annotated[
        bool, Option("Make cues from the objects that a question or its answer names.")
    ] = False
    class_names: Annotated[
        Path | None,
        Option(
            "A name for each class id of the features, one a line, or YOLO's data.yaml.",
            "FILE",
            "path",
        ),
    ] = None
    word_vectors: Annotated[Path | None, Option("GloVe vectors as text.", "FILE", "path")] = None

    holdout: Annotated[
        int | None,
        Option("Questions in each of val and id_test. [default: 8000, or a tenth]", "N", least=1),
    ] = None
    holdout_by: Annotated[
        HoldoutBy, Option("With image, val and id_test share no image with train.")
    ] = "question"
    min_answer_count: Annotated[
        int | None,
        Option(
            "How often an answer must occur to be a candidate. [default: 9, or 1 in a small set]",
            "N",
            least=1,
        ),
    ] = None
    seed: Annotated[int, Option("For the split.", "N", least=0)] = 0
    sealed: Annotated[
        Place | None, Option("Keep the sealed answers here, outside the data set.", "DIR", "place")
    ] = None
    skip_damaged: Annotated[bool, Option("Leave damaged rows out, and count them.")] = False
    scenes: Annotated[bool, Option("Make the built-in generated data set.")] = False

    @property
    def files_by_split(self) -> dict[str, QuestionFiles]:
        files = {
            "train": QuestionFiles(self.questions, self.annotations),
            "val": QuestionFiles(self.val_questions, self.val_annotations),
            "id_test": QuestionFiles(self.id_test_questions, self.id_test_annotations),
            "ood_test": QuestionFiles(self.test_questions, self.test_annotations),
        }
        for name, paths in self.extra_test.items():
            files.setdefault(name, QuestionFiles(paths[:1], paths[1:]))
        return files

    @property
    def sides(self) -> dict[str, QuestionFiles]:
        """The files of each split that has files of its own."""
        return {split: files for split, files in self.files_by_split.items() if files.questions}

    @property
    def trains(self) -> bool:
        """Whether the data set gets regions, without which it is for scoring only."""
        return bool(self.scenes or self.features or self.objects or self.images)
