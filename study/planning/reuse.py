"""`pretrain: {from: DIR}`: another study's pretraining in place of a new one."""

from search_spaces.loading import Origin
from search_spaces.schema import StudyFile
from study.planning.plan import Plan
from study.store.folder import StudyFolder
from vqa_data.dataset import DataSet
from vqa_data.errors import InputError


def with_borrowed_settings(study: StudyFile, source: StudyFolder, data: DataSet, origin: Origin) -> StudyFile:
    """The study with the source's pretraining settings, if the source pretrained what this study would."""

    def refuse(problem: str) -> InputError:
        return origin.mistake(["pretrain", "from"], f"{source.path} {problem}")

    if not source.exists:
        raise refuse("is not a study folder.")
    manifest = source.manifest()
    theirs = manifest.study
    if manifest.data.fingerprint != data.manifest.fingerprint:
        raise refuse(f"ran on other data: {manifest.data.description} (fingerprint {manifest.data.fingerprint}).")
    compared = [(f"model.{key}", value, getattr(theirs.model, key)) for key, value in study.model]
    compared += [(key, getattr(study, key), getattr(theirs, key)) for key in ("objective", "questions")]
    compared += [
        (f"pretrain.{key}", ours, getattr(theirs.pretrain, key))
        for key in ("epochs", "params")
        if (ours := getattr(study.pretrain, key))
    ]
    for key, ours, found in compared:
        if ours != found:
            raise refuse(f"was pretrained with {key} {found}, and this study has {ours}.")
    for seed in study.seeds:
        if not source.pretrained(seed).is_complete(theirs.pretrain.epochs or 0):
            raise refuse(f"has no finished pretraining for seed {seed}.")
    borrowed = study.pretrain.model_copy(update={"epochs": theirs.pretrain.epochs, "params": theirs.pretrain.params})
    return study.model_copy(update={"pretrain": borrowed})


def borrow_pretraining(plan: Plan, source: StudyFolder) -> None:
    """Copied, so that this study stands alone."""
    for seed in plan.study.seeds:
        if not plan.folder.pretrained(seed).is_complete(plan.pretraining.epochs):
            plan.folder.pretrained(seed).copy_from(source.pretrained(seed))
