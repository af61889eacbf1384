"""The options that several commands share."""

from collections.abc import Mapping
from typing import Annotated, Literal

from study.options import Option, Paths, PlaceLike

StudyPath = Annotated[
    PlaceLike, Option("A study's folder or address.", "DIR", "place", positional=True)
]
DataPath = Annotated[PlaceLike, Option("A prepared data set.", form="place", positional=True)]
NewFolder = Annotated[PlaceLike, Option("The folder to make.", form="place", positional=True)]

MovedData = Annotated[
    PlaceLike | None, Option("Where the study's data set is, if it has moved.", "DATA", "text")
]
Sealed = Annotated[
    PlaceLike | None,
    Option("Where the sealed labels are, if not in their usual place.", "PATH", "place"),
]

DocumentFormat = Annotated[
    Literal["text", "json", "markdown", "latex", "csv", "html"], Option("The form of the output.")
]

Annotations = Annotated[
    Paths, Option("VQA annotations, or a table with the answers. May be repeated.", "FILE", "paths")
]
Normalise = Annotated[
    Literal["official", "always"],
    Option("official compares letter for letter where all annotators agree. always never does."),
]
AnswerColumns = Annotated[
    Mapping[str, str] | None,
    Option(
        "The column for id, prediction, answer, image, answer_type or position.",
        "ROLE=NAME",
        "name=text",
    ),
]
SplitAnswers = Annotated[
    str | None, Option("An answer lists parts, such as 'chair, table', in any order.", "SEPARATOR")
]
RunCode = Annotated[
    bool, Option("Run the methods or backbone of its own that a study's folder names.")
]
Baseline = Annotated[
    str | None, Option("Measure gains from this method, in place of the study's own.", "LABEL")
]
Margin = Annotated[
    float | None, Option("The least change worth having. [default: the study's, or 1]", "POINTS")
]
TestSet = Annotated[str, Option("The test set or slice to audit.", "NAME")]
