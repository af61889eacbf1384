"""How much a method was tuned: the settings that it tried, seed by seed."""

import json
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from study.record.trials import TrialStart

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


def setting_of(trial: TrialStart) -> Setting:
    return {name: value for name, value in trial.params.items() if name != "strength"}


def tuning_of(trials: Iterable[TrialStart]) -> Tuning:
    """Count the settings of one method's trials. A rerun of another seed's winner is none."""
    trials = [trial for trial in trials if trial.origin != "rerun"]
    seeds = {trial.seed for trial in trials}
    counts = [_count([trial for trial in trials if trial.seed == seed]) for seed in seeds]
    return Tuning(
        counts=sorted(counts, reverse=True) or [0],
        tried=[setting_of(trial) for trial in trials],
        drawn=[setting_of(trial) for trial in trials if trial.was_drawn],
    )


def shares_draws(method: Tuning, reference: Tuning) -> bool:
    """Return whether the reference tried each of the method's draws of their shared parameters."""
    shared = set.intersection(*(set(setting) for setting in [*method.tried, *reference.tried]))
    varied = [name for name in sorted(shared) if len(_values(method.tried, [name])) > 1]
    return bool(varied) and _values(method.drawn, varied) <= _values(reference.tried, varied)


def _count(trials: Sequence[TrialStart]) -> int:
    """Count one seed's settings. Trials that differ only in strength have the same one.

    Where the parameters may be incomplete, trials that look alike are taken to differ.
    """
    look_alikes: Counter[str] = Counter()
    settings = set()
    for trial in trials:
        look = _as_text(trial.params)
        look_alikes[look] += 1
        copy = 1 if trial.has_known_settings else look_alikes[look]
        settings.add((_as_text(setting_of(trial)), copy))
    return len(settings)


def _values(settings: list[Setting], names: list[str]) -> set[str]:
    return {_as_text([setting[name] for name in names]) for setting in settings}


def _as_text(value: Any) -> str:
    """Return a form that can go in a set, since a parameter may be a list."""
    return json.dumps(value, sort_keys=True)
