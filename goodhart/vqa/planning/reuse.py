"""`pretrain: {from: DIR}` takes another study's pretraining in place of a new one."""

from goodhart.vqa.details import details_of, settings_of
from goodhart.vqa.planning.plan import VqaPlan
from search_spaces.schema import VqaStudyFile
from study.errors import InputError
from study.record.open_root import OpenRoot
from study.search.plan import Prerequisite
from study.settings.origin import Origin
from vqa_data.dataset import DataSet


def with_borrowed_settings(
    study: VqaStudyFile, lender: OpenRoot, data: DataSet, origin: Origin
) -> VqaStudyFile:
    """Take over the lender's settings for pretraining, if it pretrained what this study would."""
    their_data = details_of(lender.info).data
    if their_data is None:
        raise _unfit(origin, lender, "has no data set.")
    if their_data.fingerprint != data.manifest.fingerprint:
        described = f"{their_data.description} (fingerprint {their_data.fingerprint})"
        raise _unfit(origin, lender, f"ran on other data: {described}.")

    theirs = settings_of(lender.info)
    their_model = theirs.model.model_dump()
    compared = {
        f"model.{key}": (value, their_model.get(key))
        for key, value in study.model.model_dump().items()
    }
    compared["objective"] = study.objective, theirs.objective
    compared["questions"] = study.questions, theirs.questions
    if study.pretrain.epochs:
        compared["pretrain.epochs"] = study.pretrain.epochs, theirs.pretrain.epochs
    if study.pretrain.params:
        compared["pretrain.params"] = study.pretrain.params, theirs.pretrain.params
    for key, (our_value, their_value) in compared.items():
        if our_value != their_value:
            problem = f"was pretrained with {key} {their_value}, and this study has {our_value}."
            raise _unfit(origin, lender, problem)

    borrowed = {"epochs": theirs.pretrain.epochs, "params": theirs.pretrain.params}
    return study.model_copy(update={"pretrain": study.pretrain.model_copy(update=borrowed)})


def require_pretraining(
    plan: VqaPlan, lender: OpenRoot, own: OpenRoot | None, origin: Origin
) -> None:
    """Raise InputError unless the lender has every pretraining that the study still lacks."""
    for pretraining in _lacking(plan, own):
        if not pretraining.finished_in(lender):
            code = "" if plan.study.model.is_builtin else " with this code of the backbone"
            problem = f"has no finished pretraining for seed {pretraining.seed}{code}."
            raise _unfit(origin, lender, problem)


def borrow_pretraining(plan: VqaPlan, lender: OpenRoot, own: OpenRoot) -> None:
    """Copy the pretrainings, so that this study stands alone."""
    for pretraining in _lacking(plan, own):
        run = pretraining.finished_in(lender)
        if run:
            own.copy_run(run, lender, pretraining.start())


def _lacking(plan: VqaPlan, own: OpenRoot | None) -> list[Prerequisite]:
    pretrainings = [plan.pretraining_of(seed) for seed in plan.study.seeds]
    return [each for each in pretrainings if own is None or not each.finished_in(own)]


def _unfit(origin: Origin, lender: OpenRoot, problem: str) -> InputError:
    return origin.mistake(["pretrain", "from"], f"{lender.folder.path} {problem}")
