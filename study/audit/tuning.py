"""How much a method was tuned: the settings that it tried, seed by seed."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from study.store.progress import TrialFacts

Setting = Mapping[str, Any]  # A trial's parameters, without its strength.


@dataclass(frozen=True)
class Tuning:
    settings: Mapping[int, list[Setting]]  # By seed.

    def count(self, seed: int) -> int:
        return len(self.settings.get(seed, []))

    @property
    def searching_seeds(self) -> list[int]:
        """The seeds that chose among several settings."""
        return [seed for seed, settings in self.settings.items() if len(settings) > 1]

    @property
    def tried(self) -> list[Setting]:
        """The settings of all seeds together."""
        return [setting for settings in self.settings.values() for setting in settings]


def tuning_of(trials: Iterable[TrialFacts]) -> Tuning:
    """List the settings of one method's trials.

    Trials that differ only in strength are one setting, and a rerun of another seed's winner is none. Imported
    trials may differ in ways that their table does not give, so those that look alike each count.
    """
    seen: Counter[tuple[int, str, float | None]] = Counter()
    settings: dict[int, dict[tuple[str, int], Setting]] = {}
    for trial in trials:
        if trial.origin == "rerun":
            continue
        setting = {name: value for name, value in trial.params.items() if name != "strength"}
        text = _as_text(setting)
        twins = trial.seed, text, trial.params.get("strength")
        seen[twins] += 1
        repeat = seen[twins] if trial.origin == "import" else 1
        settings.setdefault(trial.seed, {})[text, repeat] = setting
    return Tuning({seed: list(tried.values()) for seed, tried in settings.items()})


def shares_draws(method: Tuning, reference: Tuning) -> bool:
    """Return whether the reference tried every draw that the method did, of the parameters that both have."""
    shared = set.intersection(*(set(setting) for setting in [*method.tried, *reference.tried]))
    varied = [name for name in sorted(shared) if len({_as_text(setting[name]) for setting in method.tried}) > 1]

    def draws(tuning: Tuning) -> set[str]:
        return {_as_text([setting[name] for name in varied]) for setting in tuning.tried}

    return bool(varied) and draws(method) <= draws(reference)


def _as_text(value: Any) -> str:
    """Return a form that can go in a set, since a parameter may be a list."""
    return json.dumps(value, sort_keys=True)
