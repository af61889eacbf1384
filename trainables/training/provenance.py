"""What an epoch's result depends on. Each epoch's record holds this, so that no folder is trusted for its name."""

from typing import Any

import msgspec

_ONLY_DEFAULTS = {
    "model.epochs",
    "model.fine_tune_lr",
}  # For `epochs` and `params`, which are compared.


class Provenance(msgspec.Struct, kw_only=True):
    """The fields are stored keys. What either side does not know, as None or as an absent key, is not compared."""

    data: str | None  # The fingerprint.
    method: str
    code: dict[str, str]  # The hash of a user's method and backbone, by "module:Class".
    model: dict[str, Any]
    params: dict[str, Any]
    seed: int
    epochs: int
    objective: str
    questions: str
    starting_weights: str | None  # The hash of the pretrained ones.

    def difference(self, wanted: "Provenance") -> str | None:
        """The first, in words."""
        own, other = self._known(), wanted._known()
        differing = (key for key in own if key in other and own[key] != other[key])
        return next(
            (f"{key} {own[key]}, where {other[key]} is expected" for key in differing), None
        )

    def _known(self) -> dict[str, Any]:
        known: dict[str, Any] = {}
        for name, value in msgspec.to_builtins(self).items():
            if isinstance(value, dict):
                known |= {f"{name}.{key}": item for key, item in value.items()}
            elif value is not None:
                known[name.replace("_", " ")] = value
        return {key: value for key, value in known.items() if key not in _ONLY_DEFAULTS}
