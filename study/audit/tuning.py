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
    counts: list[int]  # How many settings each seed tried, from the most to the fewest.
    tried: list[Setting]  # In any seed.
    drawn: list[Setting]  # Those of them that a search came up with, unlike a ladder's defaults.

    @property
    def searching_seeds(self) -> int:
        """How many seeds chose among several settings."""
        return sum(count > 1 for count in self.counts)


def setting_of(trial: TrialFacts) -> Setting:
    return {name: value for name, value in trial.params.items() if name != "strength"}


def tuning_of(trials: Iterable[TrialFacts]) -> Tuning:
    """Count the settings of one method's trials.

    Trials that differ only in strength are one setting, and a rerun of another seed's winner is none. Imported
    trials may differ in ways that their table does not give, so those that look alike each count.
    """
    trials = [trial for trial in trials if trial.origin != "rerun"]
    look_alikes: Counter[tuple[int, str]] = Counter()
    settings = set()
    for trial in trials:
        look = trial.seed, _as_text(trial.params)
        look_alikes[look] += 1
        copy = look_alikes[look] if trial.origin == "import" else 1
        settings.add((trial.seed, _as_text(setting_of(trial)), copy))
    by_seed = Counter(seed for seed, _, _ in settings)
    return Tuning(
        counts=sorted(by_seed.values(), reverse=True) or [0],
        tried=[setting_of(trial) for trial in trials],
        drawn=[setting_of(trial) for trial in trials if trial.origin in ("search", "import")],
    )


def shares_draws(method: Tuning, reference: Tuning) -> bool:
    """Return whether the reference tried every draw that the method did, of the parameters that both have."""
    shared = set.intersection(*(set(setting) for setting in [*method.tried, *reference.tried]))
    varied = [
        name
        for name in sorted(shared)
        if len({_as_text(setting[name]) for setting in method.tried}) > 1
    ]

    def values(settings: list[Setting]) -> set[str]:
        return {_as_text([setting[name] for name in varied]) for setting in settings}

    return bool(varied) and values(method.drawn) <= values(reference.tried)


def _as_text(value: Any) -> str:
    """Return a form that can go in a set, since a parameter may be a list."""
    return json.dumps(value, sort_keys=True)
