"""What a VQA study file may say, besides the keys that every study file has.

A method's own parameters are checked when the study is planned, which imports the method.
"""

import json
from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import ConfigDict, Field, field_validator, model_validator

from search_spaces.catalog import presets
from study.settings.loading import GivenStudy, load_study_file
from study.settings.origin import Origin
from study.settings.schema import Epochs, FileSection, StudyFile
from trainables.settings import MODELS, ModelSettings, on_its_base

SCENES = "scenes"  # In place of a path, this names the built-in generated data set.


class Pretrain(FileSection):
    model_config = ConfigDict(serialize_by_alias=True)

    epochs: Epochs | None = None
    params: dict[str, Any] = {}
    source: str | None = Field(default=None, alias="from")
    epoch: Literal["best", "last"] = "best"  # The one that fine-tuning starts from.


class VqaStudyFile(StudyFile):
    data: str
    model: ModelSettings = MODELS["small"]
    questions: str = "all"
    pretrain: Pretrain = Pretrain()
    retrain_on: str | None = None
    layout: Literal["teney-2020", "shrestha-2020", "leaderboard"] | None = None
    cuda_graphs: bool = False  # They have not yet been tested on a card.

    @classmethod
    def written_out(cls, key: str, value: Any) -> Any:
        if key == "model" and isinstance(value, str):
            return {"base": value}
        return super().written_out(key, value)

    @field_validator("model", mode="before")
    @classmethod
    def _on_its_base(cls, given: object) -> object:
        return on_its_base(given) if isinstance(given, str | dict) else given

    @model_validator(mode="after")
    def _objective_is_trained_on(self) -> Self:
        if self.questions != "all" and self.objective not in ("all", self.questions):
            raise ValueError(
                f"objective '{self.objective}' is not among the questions '{self.questions}'"
            )
        return self


def load_study(
    study: GivenStudy, overrides: Sequence[str] = (), data: str | None = None
) -> tuple[VqaStudyFile, Origin]:
    """Read a VQA study from a file, a preset or a mapping. `data` replaces its data set."""
    if data is not None:
        overrides = [*overrides, f"data={json.dumps(data, ensure_ascii=False)}"]
    return load_study_file(study, VqaStudyFile, presets(), overrides)
