"""Whether a worker has what the built-in trainer needs: the data set, the code and the card."""

from study.errors import InputError
from study.execution.needs import MOUNT_IT, Readiness
from study.places.address import Address, place_at
from study.settings.source import ImportPaths
from trainables.backbones.lookup import load_backbone
from trainables.methods.shared.lookup import load_method
from trainables.settings import Settings
from trainables.training.cards import card_problem
from trainables.training.compute import choose_device
from vqa_data.dataset import DataSet


class TrainerNeeds(Settings):
    data: str
    fingerprint: str
    methods: list[str]
    backbone: str
    import_paths: ImportPaths


def check(needs_json: str, gpus: float) -> Readiness:
    needs = TrainerNeeds.model_validate_json(needs_json)
    problem = _data_problem(needs) or _code_problem(needs)
    if gpus and not problem:
        problem = card_problem()
    if problem:
        return Readiness(problem)
    if gpus and choose_device(gpus).type == "cpu":
        return Readiness(
            warning="The trials were given a GPU, but torch sees none: they run on the CPU."
        )
    return Readiness()


def _data_problem(needs: TrainerNeeds) -> str | None:
    try:
        data = DataSet(place_at(needs.data))
        if data.manifest.fingerprint != needs.fingerprint or not len(data.regions.features):
            return f"sees another data set at {needs.data}. {MOUNT_IT}"
    except (InputError, OSError) as error:
        if isinstance(place_at(needs.data), Address):
            return f"cannot fetch the data set: {error}"
        return f"cannot see the data set {needs.data}. {MOUNT_IT}"
    return None


def _code_problem(needs: TrainerNeeds) -> str | None:
    try:
        load_backbone(needs.backbone, needs.import_paths)
        for reference in needs.methods:
            load_method(reference, needs.import_paths)
    except ValueError as error:
        return f"lacks your code: {error} `ray job submit --working-dir` brings it along."
    return None
