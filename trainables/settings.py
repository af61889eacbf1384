"""A backbone's settings and its training recipe.

This module imports no torch, since reading a study file needs it.
"""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)
from pydantic_core import InitErrorDetails

from study.errors import suggestion

Dropout = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Optimizer = Literal["adam", "adamax"]


class Settings(BaseModel):
    """Settings refuse unknown keys, so that a mistyped one cannot pass for a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class BackboneSettings(Settings):
    dropout: Dropout = 0.5  # Every method has this parameter, so every backbone is given it.


class ButdSettings(BackboneSettings):
    """The defaults are BUTD as Hu et al. implemented it."""

    embedding: PositiveInt = 300  # Word vectors, where the data set has them, set this instead.
    hidden: PositiveInt = 1024
    heads: PositiveInt = 1
    attention_layer: bool = False
    embedding_dropout: Dropout = 0.0
    attention_dropout: Dropout = 0.2
    joint_dropout: Dropout = 0.0
    output_bias: float | None = None
    shared_dropout: bool = False  # A shortcut that changes training slightly.


class TransformerSettings(BackboneSettings):
    embedding: PositiveInt = 64
    hidden: PositiveInt = 64
    heads: PositiveInt = 4
    question_layers: NonNegativeInt = 1
    joint_layers: PositiveInt = 2
    layer_dropout: Dropout = 0.0
    output_bias: float | None = -6

    @model_validator(mode="after")
    def _heads_divide(self) -> Self:
        if self.hidden % self.heads:
            raise ValueError(f"hidden ({self.hidden}) should be a multiple of heads ({self.heads})")
        return self


BUILTIN_BACKBONES: dict[str, type[BackboneSettings]] = {
    "butd": ButdSettings,
    "transformer": TransformerSettings,
}
_Shape = TypeVar("_Shape", bound=BackboneSettings)


class ModelSettings(Settings):
    """These name a backbone and say how it is trained. Any further key is that backbone's."""

    model_config = ConfigDict(extra="allow")

    backbone: str = "butd"  # A built-in name, or a user's "module:Class".
    tokeniser: Literal["butd", "updn"] = "butd"
    dropout: Dropout = 0.5
    optimizer: Optimizer = "adamax"
    lr: PositiveFloat = 2e-3
    fine_tune_lr: PositiveFloat = 2e-3
    batch_size: PositiveInt = 512
    clip: PositiveFloat = 0.25
    epochs: PositiveInt = 30
    grouped_batches: bool = False  # A shortcut that changes training slightly.

    @model_validator(mode="before")
    @classmethod
    def _with_builtin_defaults(cls, given: object) -> object:
        """Fill in a built-in backbone's defaults.

        A user's is checked only when a study is planned, since reading imports nobody's code.
        """
        if not isinstance(given, dict):
            return given
        backbone = str(given.get("backbone", "butd"))
        if ":" in backbone:
            return given
        if backbone not in BUILTIN_BACKBONES:
            hint = f"{suggestion(backbone, BUILTIN_BACKBONES)} Name your own as module:Class."
            raise _mistake("backbone", backbone, f"there is no backbone '{backbone}'. {hint}")
        return given | _validated(BUILTIN_BACKBONES[backbone], given).model_dump()

    @property
    def is_builtin(self) -> bool:
        return self.backbone in BUILTIN_BACKBONES

    @property
    def own(self) -> dict[str, Any]:
        """The settings that are particular to the backbone."""
        return dict(self.model_extra or {})

    @property
    def description(self) -> str:
        name = "BUTD" if self.backbone == "butd" else self.backbone
        return f"{name}, {self.own['hidden']} units" if self.is_builtin else name

    def for_backbone(self, shape: type[_Shape], changes: Mapping[str, Any]) -> _Shape:
        return _validated(shape, self.model_dump(exclude_unset=True) | self.own | dict(changes))


def _validated(shape: type[_Shape], given: Mapping[str, Any]) -> _Shape:
    known = shape.model_fields | ModelSettings.model_fields
    for key in given:
        if key not in known:
            raise _mistake(str(key), given[key], f"unknown key. {suggestion(str(key), known)}")
    return shape.model_validate(
        {key: value for key, value in given.items() if key in shape.model_fields}
    )


def _mistake(key: str, value: object, problem: str) -> ValidationError:
    """Return an error that points at its key, which a ValueError in a validator does not."""
    details: InitErrorDetails = {
        "type": "value_error",
        "loc": (key,),
        "input": value,
        "ctx": {"error": ValueError(problem)},
    }
    return ValidationError.from_exception_data("model", [details])


_MODELS: dict[str, dict[str, Any]] = {
    # Starting every answer as unlikely spares a short run the epochs that it takes to learn that.
    "small": {
        "embedding": 64,
        "hidden": 128,
        "output_bias": -6,
        "lr": 6e-3,
        "batch_size": 256,
        "epochs": 10,
        "grouped_batches": True,
        "shared_dropout": True,
    },
    "butd": {},
    "updn": {
        "hidden": 1280,
        "heads": 2,
        "attention_layer": True,
        "tokeniser": "updn",
        "embedding_dropout": 0.4,
        "joint_dropout": 0.1,
        "optimizer": "adam",
        "lr": 1e-3,
        "fine_tune_lr": 1e-3,
        "batch_size": 384,
        "epochs": 40,
    },
    "transformer": {
        "backbone": "transformer",
        "dropout": 0.1,
        "lr": 6e-3,
        "batch_size": 256,
        "epochs": 10,
    },
}
MODELS = {name: ModelSettings.model_validate(given) for name, given in _MODELS.items()}


def on_its_base(given: str | Mapping[str, Any]) -> dict[str, Any]:
    """Return a study file's `model`, a name or changes to a `base`, with all of its settings."""
    changes = {"base": given} if isinstance(given, str) else dict(given)
    usual_base = "transformer" if changes.get("backbone") == "transformer" else "small"
    base = str(changes.pop("base", usual_base))
    if ":" in base:
        changes = {"backbone": base} | changes
        base = "small"
    if base not in MODELS:
        raise ValueError(f"there is no model '{base}'. {suggestion(base, MODELS)}")

    model = MODELS[base]
    if changes.get("backbone", model.backbone) == model.backbone:
        return model.model_dump() | changes
    return model.model_dump(exclude={*model.own, *BackboneSettings.model_fields}) | changes
