"""Entries that repeat one another with other kinds of cues, as controls."""

from study.audit.study import Study


def cue_variants(study: Study, method: str) -> dict[str, str]:
    """Return the entries that differ from this one in nothing but their cues, by kind of cues."""
    methods = study.info.methods

    def without_cues(label: str) -> object:
        facts = methods[label]
        return facts.name, facts.settings | {"cues": None}, study.settings.methods[label].epochs

    siblings = [label for label in methods if without_cues(label) == without_cues(method)]
    return {methods[label].settings.get("cues", ""): label for label in [*siblings, method]}
