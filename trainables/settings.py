"""The backbone's sizes and its training recipe. Free of torch, since the study file holds them."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, PositiveFloat, PositiveInt

Dropout = Annotated[float, Field(ge=0, lt=1)]
Share = Annotated[float, Field(ge=0, le=1)]
Optimizer = Literal["adam", "adamax"]


class Settings(BaseModel):
    """Refuses unknown keys, so that a mistyped one cannot pass for a default."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ModelSettings(Settings):
    """The defaults are BUTD as Hu et al. implemented it."""

    embedding: PositiveInt = 300  # Word vectors, where the data set has them, set this instead.
    hidden: PositiveInt = 1024
    heads: PositiveInt = 1
    attention_layer: bool = False
    tokeniser: Literal["butd", "updn"] = "butd"
    embedding_dropout: Dropout = 0.0
    attention_dropout: Dropout = 0.2
    joint_dropout: Dropout = 0.0
    dropout: Dropout = 0.5
    output_bias: float | None = None

    optimizer: Optimizer = "adamax"
    lr: PositiveFloat = 2e-3
    fine_tune_lr: PositiveFloat = 2e-3
    batch_size: PositiveInt = 512
    clip: PositiveFloat = 0.25
    epochs: PositiveInt = 30

    # Two shortcuts that change training slightly.
    grouped_batches: bool = True
    shared_dropout: bool = True


MODELS = {
    # Starting every answer as unlikely spares a short run the epochs that it takes to learn that.
    "small": ModelSettings(embedding=64, hidden=128, output_bias=-6, lr=6e-3, batch_size=256, epochs=10),
    "butd": ModelSettings(),
    "updn": ModelSettings(
        hidden=1280,
        heads=2,
        attention_layer=True,
        tokeniser="updn",
        embedding_dropout=0.4,
        joint_dropout=0.1,
        optimizer="adam",
        lr=1e-3,
        fine_tune_lr=1e-3,
        batch_size=384,
        epochs=40,
    ),
}
