"""What the audit is told about VQA."""

from goodhart.vqa import answers
from goodhart.vqa.checks import CHECKS
from goodhart.vqa.cues import cue_variants
from goodhart.vqa.details import details_of, settings_of, traits_of
from study.audit.study import Study
from study.audit.task import Task, Words
from study.record.record import Record
from study.record.splits import VAL
from vqa_data.accuracy import USUAL_TYPES


class VqaTask(Task):
    words = Words(
        example="question",
        cluster="image",
        group="answer type",
        prediction="answer",
        group_names={"yes_no": "yes/no"},
        advice={
            "strength": "A real gain lifts the solid OOD line on other questions too. Lines that "
            "merely cross on yes/no show a model that swaps its answers."
        },
    )
    checks = CHECKS
    group_order = USUAL_TYPES
    headline_groups = ("other",)  # These questions cannot be gamed by swapping yes and no.

    def describe_data(self, record: Record) -> str:
        data = details_of(record.info).data
        return data.description if data else record.info.data_name

    def notes(self, study: Study) -> list[str]:
        settings = settings_of(study.info)
        data = details_of(study.info).data
        methods = study.info.methods.values()
        notes = []
        if study.info.has_weights:
            notes.append(f"Model: {settings.model.description}.")
        check = answers.split_check(study.record)
        if check:
            notes += check.warnings
        if settings.questions != "all":
            notes.append(f"Trained and scored on {settings.questions} questions alone.")

        lacking = sorted({facts.name for facts in methods if traits_of(facts).uses_word_vectors})
        if lacking and data and not data.word_vector_width:
            names = ", ".join(lacking)
            notes.append(f"The data set has no word vectors, so {names} ran without them.")
        rebuilt = sorted({facts.name for facts in methods if traits_of(facts).reconstructed})
        if rebuilt:
            names = ", ".join(rebuilt)
            notes.append(f"Partly reconstructed, for lack of the authors' code: {names}.")
        return notes

    def qualifiers(self, study: Study) -> list[str]:
        data = details_of(study.info).data
        questions = study.info.settings.get("questions", "all")
        phrases = []
        if data and data.illustration:
            phrases.append("generated scenes: an illustration, not evidence")
        if questions != "all":
            phrases.append(f"{questions} questions alone")
        return phrases

    def constant_on_val(self, study: Study) -> float | None:
        shortcuts = answers.shortcuts(study, VAL, study.objective)
        return shortcuts.constant_score if shortcuts else None

    def is_control(self, study: Study, method: str) -> bool:
        """Return whether an entry repeats another with wrong cues."""
        return cue_variants(study, method).get("relevant", method) != method


VQA_TASK = VqaTask()
