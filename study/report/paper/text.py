"""The paragraph that says how models were selected. It claims only what the record shows."""

from collections import Counter
from collections.abc import Mapping

from study.audit.rules import HONEST
from study.audit.study import Study
from study.record.splits import ID_TEST, VAL

_SAMPLERS = {"tpe": "TPE", "random": "random search", "sobol": "a Sobol sequence"}


def selection_paragraph(study: Study, names: Mapping[str, str]) -> str:
    sentences = [
        *_on_selection(study),
        *_on_search(study, names),
        *_on_blindness(study),
        *_on_verdicts(study, names),
        *_on_shortfalls(study),
    ]
    return " ".join(sentences)


def _on_selection(study: Study) -> list[str]:
    val = study.info.splits[VAL]
    size = f" of {val.size:,} {study.words.examples}" if val.size else ""
    best = "lowest" if val.lower_is_better else "highest"
    counts = sorted({len(study.picked(HONEST, method)) for method in study.methods} - {0})
    seeds = " to ".join(map(str, dict.fromkeys([counts[0], counts[-1]])))
    group = f" on {study.words.examples_in(study.objective)}" if len(study.groups) > 1 else ""
    sentences = [
        f"For each method and seed, we selected the checkpoint with the {best} "
        f"{study.val_scale.metric}{group} on a validation set{size}, among all trials and epochs.",
        "There is one seed." if seeds == "1" else f"Results are over {seeds} seeds.",
    ]
    if study.info.splits[ID_TEST].same_as:
        sentences.append("In-domain scores are those on that validation set.")
    return sentences


def _on_search(study: Study, names: Mapping[str, str]) -> list[str]:
    trials = Counter(trial.method for trial in study.trials.values())
    listed = ", ".join(f"{trials[method]} of {names[method]}" for method in study.methods)
    sentences = [f"Over all seeds, the trials were {listed}."]
    settings = study.settings
    if any(trial.origin == "search" for trial in study.trials.values()):
        searching = len(settings.searching_seeds)
        who = "Every seed ran its own search"
        if searching < len(settings.seeds):
            who = f"The search ran in {searching} of the seeds, and the others repeated its winner"
        sentences.append(f"{who}; settings were drawn by {_SAMPLERS[settings.sampler]}.")
    return sentences


def _on_blindness(study: Study) -> list[str]:
    info = study.info
    if info.is_known_blind:
        sentences = ["Within this study, neither training nor the search was given a test score."]
    else:
        sentences = [
            "The test scores were not withheld by our tooling, so the record cannot show that they "
            "had no influence on training or on which runs were kept."
        ]
    late = [revision for revision in info.history if revision.sealed_scores_existed]
    for revision in late:
        keys = ", ".join(change.key for change in revision.changes)
        sentences.append(f"On {revision.at[:10]}, after test scores existed, we changed {keys}.")
    if info.is_known_blind and not late:
        sentences.append("No setting of the study was changed after test scores existed.")
    if study.baseline != info.baseline:
        sentences.append("The baseline was chosen after test scores existed.")
    if study.margin != study.planned_margin:
        sentences.append("The margin was chosen after test scores existed.")
    return sentences


def _on_verdicts(study: Study, names: Mapping[str, str]) -> list[str]:
    if not study.judged_methods:
        return []
    reference = names[study.baseline] if study.baseline else "the same method at strength 0"
    tested = len(study.tested_methods)
    correction = f", with Holm's correction for {tested} methods" if tested > 1 else ""
    return [
        f"A gain over {reference} counts if its 95% interval for seeds and test sampling lies "
        f"above zero{correction}, and no check finds another explanation. The least gain worth "
        f"having was set at {study.margin:g}."
    ]


def _on_shortfalls(study: Study) -> list[str]:
    progress = study.progress
    states: Counter[str] = Counter(trial.state for trial in study.trials.values())
    endings = {
        "pruned": "were stopped early on their validation scores",
        "timed_out": "were cut short by a time limit",
        "failed": "failed",
    }
    sentences = [
        f"Of {len(study.trials)} trials, {states[state]} {words}."
        for state, words in endings.items()
        if states[state]
    ]
    if not progress.finished:
        sentences.append(f"Only {progress.ended} of {progress.planned} planned trials have ended.")
    return sentences
