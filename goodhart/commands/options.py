"""The options that several commands share."""

from collections.abc import Mapping
from typing import Annotated, Literal

from study.options import Option, PathLike, Paths

StudyPath = Annotated[PathLike, Option("A study folder.", "DIR", "path", positional=True)]
DataPath = Annotated[PathLike, Option("A prepared data set.", form="path", positional=True)]
NewFolder = Annotated[PathLike, Option("The folder to make.", form="path", positional=True)]

MovedData = Annotated[
    PathLike | None, Option("Where the study's data set is, if it has moved.", "DATA", "text")
]
Sealed = Annotated[
    PathLike | None,
    Option("Where the sealed labels are, if not in their usual place.", "PATH", "path"),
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
