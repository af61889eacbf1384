"""The keys that every study file may have. A task adds its own in a subclass of `StudyFile`."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Discriminator,
    Field,
    NonNegativeFloat,
    PositiveFloat,
    Tag,
    field_validator,
    model_validator,
)

MOST_EPOCHS = 999
EVERY_OTHER = "*"  # In an entry's space, this stands for the dimensions that it does not name.

_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86_400}
_TIME = re.compile(r"(\d+(?:\.\d+)?) ?([smhd])(?:ec|in)?")


def _distinct(values: list[Any]) -> list[Any]:
    if len(set(values)) < len(values):
        raise ValueError("a value appears twice")
    return values


def _listed(value: object) -> object:
    return [value] if isinstance(value, int | float) else value


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it should be a whole number")
    return value


def in_seconds(duration: str | None) -> float | None:
    """Return the length of a time such as 90m or 1h30m."""
    if duration is None:
        return None
    parts = _TIME.findall(duration)
    seconds = sum(float(number) * _SECONDS[unit] for number, unit in parts)
    if _TIME.sub("", duration).strip() or not seconds:
        raise ValueError("it should be a time above 0 with its unit, such as 45s, 90m, 8h or 2d")
    return seconds


def _a_time(duration: str) -> str:
    in_seconds(duration)
    return duration


Duration = Annotated[str, AfterValidator(_a_time)]
Count = Annotated[int, BeforeValidator(_not_boolean), Field(ge=0, le=100_000)]
Epochs = Annotated[int, BeforeValidator(_not_boolean), Field(ge=1, le=MOST_EPOCHS)]
Seed = Annotated[int, Field(ge=0, lt=1 << 32)]
Seeds = Annotated[
    list[Seed], BeforeValidator(_listed), Field(min_length=1), AfterValidator(_distinct)
]
Label = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^[^\x00-\x1f]+$")]


class FileSection(BaseModel):
    """A mapping in a study file. It refuses unknown keys, so a typo cannot pass for a default."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True
    )

    @model_validator(mode="before")
    @classmethod
    def _blank_is_default(cls, given: object) -> object:
        """Treat a key with nothing after it as left out."""
        if given is None:
            return {}
        if not isinstance(given, dict):
            return given
        return {
            key: value
            for key, value in given.items()
            if value is not None or key not in cls.model_fields
        }


class Range(FileSection):
    low: float
    high: float
    log: bool = False

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low should be below high")
        if self.log and self.low <= 0:
            raise ValueError("a log range needs a positive low")
        return self


Choices = Annotated[list[bool | int | float | str], Field(min_length=1)]
Dimension = Annotated[
    Annotated[Range, Tag("[range]")] | Annotated[Choices, Tag("[choices]")],
    Discriminator(lambda value: "[choices]" if isinstance(value, list) else "[range]"),
]


class Entry(FileSection):
    """One entry under `methods`. What it leaves out comes from the method's own space."""

    method: str | None = None
    params: dict[str, Any] = {}
    ladder: Annotated[list[NonNegativeFloat], BeforeValidator(_listed)] | None = None
    refine: Count = 0
    trials: Count | None = None
    epochs: Epochs | None = None
    space: dict[str, Dimension | None] = {}


class Resources(FileSection):
    cpu: PositiveFloat = 1
    gpu: NonNegativeFloat = 0

    @field_validator("cpu", "gpu")
    @classmethod
    def _whole_above_one(cls, amount: float) -> float:
        if amount > 1 and not amount.is_integer():
            raise ValueError("Ray takes a fraction of one, or a whole number")
        return amount


class StudyFile(FileSection):
    name: Label
    methods: Annotated[dict[Label, Entry], Field(min_length=1)]
    objective: str = "all"  # The measure of val that the search maximises.
    seeds: Seeds = [0]
    search_seeds: Seeds | None = None
    sampler: Literal["tpe", "random", "sobol"] = "tpe"
    shared_draws: bool = False  # All methods get the same draws of the parameters that they share.
    trials: Count = 0
    prune: bool = False
    tolerance: NonNegativeFloat = 1.0
    baseline: Label | None = None  # The entry that gains are measured from.
    margin: Annotated[float, Field(ge=0, le=100)] | None = None  # The least change worth having.
    resources: Resources = Resources()
    max_concurrent: Annotated[int, Field(ge=1)] | None = None
    retries: Count = 3
    worker_timeout: PositiveFloat = 900  # Seconds to wait for a cluster to offer a trial's room.
    time_limit: Duration | None = None  # For each run of the command.
    trial_time_limit: Duration | None = None

    @classmethod
    def from_known_keys(cls, settings: Mapping[str, Any]) -> Self:
        """Read the keys that this class knows from stored settings, which may hold a task's too."""
        known = {key: value for key, value in settings.items() if key in cls.model_fields}
        return cls.model_validate(known)

    @classmethod
    def written_out(cls, key: str, value: Any) -> Any:
        """Return the mapping that a short form stands for, so that `--set` can reach inside it."""
        if key == "methods" and isinstance(value, list):
            return dict.fromkeys(map(str, value))
        return value

    @property
    def searching_seeds(self) -> list[int]:
        return self.search_seeds or self.seeds

    @field_validator("methods", mode="before")
    @classmethod
    def _names_alone(cls, given: object) -> object:
        if isinstance(given, list) and all(isinstance(name, str) for name in given):
            return dict.fromkeys(_distinct(given))
        return given

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not set(self.search_seeds or ()) <= set(self.seeds):
            raise ValueError(
                f"search_seeds {self.search_seeds} should be among the seeds {self.seeds}"
            )
        if self.baseline is not None and self.baseline not in self.methods:
            raise ValueError(
                f"baseline '{self.baseline}' is not among the methods: {', '.join(self.methods)}"
            )
        return self
