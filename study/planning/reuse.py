"""`pretrain: {from: DIR}`: another study's pretraining in place of a new one."""

from search_spaces.loading import Origin
from search_spaces.schema import StudyFile
from study.errors import InputError
from study.planning.plan import Plan
from study.store.folder import StudyFolder
from vqa_data.dataset import DataSet


def with_borrowed_settings(
    study: StudyFile, source: StudyFolder, data: DataSet, origin: Origin
) -> StudyFile:
    """The study with the source's pretraining settings, if the source pretrained what this study would."""

    def refuse(problem: str) -> InputError:
        return origin.mistake(["pretrain", "from"], f"{source.path} {problem}")

    if not source.exists:
        raise refuse("is not a study folder.")
    manifest = source.manifest()
    theirs = manifest.study
    if manifest.data.fingerprint != data.manifest.fingerprint:
        raise refuse(
            f"ran on other data: {manifest.data.description} (fingerprint {manifest.data.fingerprint})."
        )
    model = theirs.model.model_dump()
    compared = [
        (f"model.{key}", value, model.get(key)) for key, value in study.model.model_dump().items()
    ]
    compared += [
        (key, getattr(study, key), getattr(theirs, key)) for key in ("objective", "questions")
    ]
    compared += [
        (f"pretrain.{key}", ours, getattr(theirs.pretrain, key))
        for key in ("epochs", "params")
        if (ours := getattr(study.pretrain, key))
    ]
    for key, ours, found in compared:
        if ours != found:
            raise refuse(f"was pretrained with {key} {found}, and this study has {ours}.")
    borrowed = study.pretrain.model_copy(
        update={"epochs": theirs.pretrain.epochs, "params": theirs.pretrain.params}
    )
    return study.model_copy(update={"pretrain": borrowed})


def check_borrowed(plan: Plan, source: StudyFolder, origin: Origin) -> None:
    for seed in _lacking(plan):
        if not plan.pretrained(seed, source).is_complete(plan.pretraining.epochs):
            code = "" if plan.study.model.is_builtin else " with this code of the backbone"
            problem = f"{source.path} has no finished pretraining for seed {seed}{code}."
            raise origin.mistake(["pretrain", "from"], problem)


def borrow_pretraining(plan: Plan, source: StudyFolder) -> None:
    """Copied, so that this study stands alone."""
    for seed in _lacking(plan):
        plan.pretrained(seed).copy_from(source.pretrained(seed))


def _lacking(plan: Plan) -> list[int]:
    return [
        seed
        for seed in plan.study.seeds
        if not plan.pretrained(seed).is_complete(plan.pretraining.epochs)
    ]
