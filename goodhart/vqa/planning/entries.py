"""Fills in the defaults of a study file's entries, and checks each before any training."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec
from pydantic import ValidationError

from goodhart.vqa.planning.declarations import declared_facts
from search_spaces.catalog import Space, builtin_methods, space_of
from search_spaces.schema import VqaStudyFile
from study.errors import suggestion
from study.record.info import MethodFacts, StudyInfo
from study.search.plan import MethodPlan, Params
from study.settings.origin import Keys, Origin
from study.settings.schema import EVERY_OTHER, MOST_EPOCHS, Dimension, Entry, Range
from study.settings.source import ImportPaths
from trainables.methods import CuedMethod, Method
from trainables.methods.shared.lookup import load_method
from trainables.training.fit import check_fit
from vqa_data.dataset import DataSet


@dataclass(frozen=True)
class EntryPlanner:
    study: VqaStudyFile
    origin: Origin
    data: DataSet
    import_paths: ImportPaths

    def plan(
        self, label: str, entry: Entry, keys: Keys, stored: StudyInfo | None
    ) -> tuple[MethodPlan, Entry]:
        """Return an entry's plan, and the entry with every default written out.

        An entry that asks for what it asked for in a `stored` study keeps the defaults that it had.
        """
        name = entry.method or label
        self._require_known(name, [*keys, "method"] if entry.method else keys)
        defaults = space_of(name)
        try:
            method = load_method(defaults.method, self.import_paths)
            given = self._searched_backbone_settings(entry, method) | entry.params
            facts = self._facts(name, method, given, keys)
            fixed = dict(given)
            if stored and _asks_the_same(stored, label, facts, given):
                fixed |= _changed_defaults(stored.methods[label], facts, given)
                facts = _with_recorded_defaults(facts, stored.methods[label])
                defaults = _recorded_space(stored.study.methods[label], defaults)
            self._check_against_the_data(method, fixed, facts)
        except ValueError as error:
            raise self.origin.mistake(keys, str(error)) from error

        space = _space(entry, defaults, given)
        if entry.trials and not space and name not in builtin_methods():
            raise self.origin.mistake(
                [*keys, "trials"], "there is nothing to search. Add a `space`."
            )
        trials = self.study.trials if entry.trials is None else entry.trials
        plan = MethodPlan(
            label=label,
            facts=facts,
            params=partial(self._params, method, facts, fixed),
            epochs=self._epochs(entry, facts),
            ladder=self._ladder(entry, defaults, facts, keys),
            refine=entry.refine,
            trials=trials if space else 0,
            space=space,
        )
        self._try_every_end(plan, method, keys)
        return plan, _written_out(plan, given)

    def _require_known(self, name: str, keys: Keys) -> None:
        if ":" not in name and name not in builtin_methods():
            hint = f"{suggestion(name, builtin_methods())} Name your own as `method: module:Class`."
            raise self.origin.mistake(keys, f"unknown method '{name}'. {hint}")
        if name.startswith("__main__:"):
            problem = "workers cannot import a notebook or script. Put the class in a file."
            raise self.origin.mistake(keys, problem)

    def _searched_backbone_settings(self, entry: Entry, method: type[Method]) -> Params:
        """Return the model's values for those of its settings that are searched, for the rungs."""
        return {
            key: value
            for key, value in sorted(self.study.model.own.items())
            if entry.space.get(key) and key not in method.Params.model_fields
        }

    def _facts(self, name: str, method: type[Method], given: Params, keys: Keys) -> MethodFacts:
        try:
            return declared_facts(name, self.study.model, given)
        except ValidationError as error:
            raise self.origin.invalid([*keys, "params"], error, method.Params) from error

    def _check_against_the_data(
        self, method: type[Method], fixed: Params, facts: MethodFacts
    ) -> None:
        """Raise ValueError if the method cannot run on the data. Note its cue set in `facts`."""
        params: Any = method.resolve(fixed, self.study.model)
        method.check(params, self.data)
        check_fit(method, params, self.study.model, self.data)
        if issubclass(method, CuedMethod):
            facts.traits["cue_set"] = method.cue_set(params, self.data)

    def _params(
        self, method: type[Method], facts: MethodFacts, fixed: Params, chosen: Mapping[str, Any]
    ) -> Params:
        params = method.resolve({**fixed, **chosen}, self.study.model).model_dump(mode="json")
        return {
            name: value
            for name, value in params.items()
            if name in facts.settings or name in chosen
        }

    def _epochs(self, entry: Entry, facts: MethodFacts) -> int:
        if not facts.trains:
            return 1
        epochs = entry.epochs or facts.published_epochs
        if epochs > MOST_EPOCHS:
            problem = f"a trial can have at most {MOST_EPOCHS} epochs."
            raise self.origin.mistake(["model", "epochs"], problem)
        return epochs

    def _ladder(self, entry: Entry, defaults: Space, facts: MethodFacts, keys: Keys) -> list[float]:
        if not facts.has_strength:
            if entry.ladder or entry.refine:
                key = "ladder" if entry.ladder else "refine"
                problem = f"{facts.name} has no strength to vary. Remove this key."
                raise self.origin.mistake([*keys, key], problem)
            return []

        own_strength = facts.settings["strength"]
        if "strength" in entry.params:
            strengths = [own_strength, *(entry.ladder or [])]
        elif entry.ladder is not None:
            strengths = entry.ladder
        else:
            strengths = defaults.ladder or [own_strength]
        ladder = sorted({0.0, *map(float, strengths)})
        if entry.refine and len(ladder) < 2:
            problem = "refining needs a ladder with a rung above 0."
            raise self.origin.mistake([*keys, "refine"], problem)
        return ladder

    def _try_every_end(self, plan: MethodPlan, method: type[Method], keys: Keys) -> None:
        """Try every rung and the ends of every range, so that no trial fails on its settings."""
        tried: list[tuple[str, str, Any]] = [("ladder", "strength", rung) for rung in plan.ladder]
        for name, dimension in plan.space.items():
            ends = [dimension.low, dimension.high] if isinstance(dimension, Range) else dimension
            tried += [("space", name, value) for value in ends]
        for key, name, value in tried:
            try:
                plan.params({name: value})
            except ValidationError as error:
                raise self.origin.invalid([*keys, key], error, method.Params) from error


def _space(entry: Entry, defaults: Space, given: Params) -> dict[str, Dimension]:
    """Lay the entry's space over the method's. What the entry fixes is not searched by default."""
    dimensions = dict(entry.space)
    if EVERY_OTHER not in entry.space:
        inherited = {key: value for key, value in defaults.space.items() if key not in given}
        dimensions = inherited | dimensions
    return {key: dimension for key, dimension in dimensions.items() if dimension is not None}


def _written_out(plan: MethodPlan, given: Params) -> Entry:
    return Entry(
        method=plan.facts.name,
        params=given,
        ladder=list(plan.ladder) or None,
        refine=plan.refine,
        trials=plan.trials,
        epochs=plan.epochs,
        space=dict.fromkeys(space_of(plan.facts.name).space) | dict(plan.space),
    )


def _asks_the_same(stored: StudyInfo, label: str, facts: MethodFacts, given: Params) -> bool:
    """Return whether an entry's `params` come to what they did, so that only defaults differ."""
    before = stored.methods.get(label)
    if before is None or before.name != facts.name:
        return False
    published = before.published or {}
    dropped = stored.study.methods[label].params.keys() - given.keys()
    gives_the_same = all(before.settings.get(key) == facts.settings.get(key) for key in given)
    return gives_the_same and all(before.settings.get(key) == published.get(key) for key in dropped)


def _changed_defaults(before: MethodFacts, now: MethodFacts, given: Params) -> Params:
    """Return the stored value of each parameter whose default has changed since."""
    return {
        name: value
        for name, value in before.settings.items()
        if name not in given and now.settings.get(name, value) != value
    }


def _with_recorded_defaults(facts: MethodFacts, before: MethodFacts) -> MethodFacts:
    return msgspec.structs.replace(
        facts,
        settings=before.settings,
        published=before.published,
        published_epochs=before.published_epochs,
    )


def _recorded_space(entry: Entry, usual: Space) -> Space:
    space = {name: dimension for name, dimension in entry.space.items() if dimension is not None}
    return Space(method=usual.method, epochs=entry.epochs, ladder=entry.ladder or [], space=space)
