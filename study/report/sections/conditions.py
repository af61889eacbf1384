"""Under which conditions a study's results hold."""

from study.audit.study import Study
from study.report.document import Note


def notes(study: Study) -> list[Note]:
    settings, progress, data = study.settings, study.progress, study.manifest.data
    sizes = ", ".join(f"{split} {size:,}" for split, size in data.sizes.items())
    found = [f"Data: {data.description}. Questions: {sizes}. Model: {settings.model.hidden} units."]
    if settings.questions != "all":
        found.append(f"Trained and scored on {settings.questions} questions alone.")
    if not progress.finished:
        found.append(
            f"The study is unfinished: {progress.ended} of {progress.planned} trials have ended. "
            "Picks may still change."
        )
    if progress.failures:
        found.append(
            f"Failed: {', '.join(progress.failures)}. `goodhart status` says why; finished epochs still count."
        )
    if unscored := study.unscored_epochs:
        found.append(f"{unscored:,} of {len(study.table):,} epochs have no test scores: {study.why_unscored}.")
    return [Note(text) for text in [*found, *_search_notes(study), *_history_notes(study)]]


def _search_notes(study: Study) -> list[str]:
    settings, facts = study.settings, study.manifest.methods
    budgets = {label: entry.trials for label, entry in settings.methods.items() if facts[label].trains}
    if set(settings.searching_seeds) == set(settings.seeds):
        found = [
            f"Every seed ran its own {'search' if any(budgets.values()) else 'rungs'}, scored on val_{study.objective}."
        ]
    else:
        found = [
            f"Only seeds {settings.searching_seeds} searched, scored on val_{study.objective}. "
            "The others reran the rungs and that winner."
        ]
    if study.baseline and budgets[study.baseline] != max(budgets.values(), key=lambda trials: trials or 0):
        found.append("The baseline had fewer search trials than another method, which flatters that method.")
    lacking = sorted({own.name for own in facts.values() if own.uses_word_vectors})
    if lacking and not study.manifest.data.word_vector_width:
        found.append(f"The data set has no word vectors, so {', '.join(lacking)} ran without them.")
    if rebuilt := sorted({own.name for own in facts.values() if own.reconstructed}):
        found.append(f"Partly reconstructed, for lack of the authors' code: {', '.join(rebuilt)}.")
    return found


def _history_notes(study: Study) -> list[str]:
    return [
        f"Changed on {revision.at[:10]}, after sealed scores existed: "
        f"{', '.join(change.key for change in revision.changes)}. "
        "Picks that this affected are marked."
        for revision in study.manifest.history
        if revision.sealed_scores_existed
    ]
