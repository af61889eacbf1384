"""What runs on a worker: the check that it has all that a study needs, and then its trials."""

import gc
import os
from functools import cache
from pathlib import Path
from typing import Any

import ray

from study.errors import InputError
from trainables.settings import Settings
from trainables.trainable import VqaTrainable, enter_working_folder

_MOUNT_IT = "Put it on a volume that every node mounts at the same path."


class Needs(Settings):
    data: Path
    fingerprint: str
    marker: Path  # A file that the driver has written in the study folder.
    methods: list[str]
    backbone: str
    import_paths: list[Path]
    working_folder: Path
    gpus: float


def unmet(needs: Needs) -> str | None:
    """What this worker lacks, and the remedy."""
    gc.set_threshold(
        100_000
    )  # Importing torch makes millions of objects, and searching them for garbage takes long.
    from study.execution.cards import card_problem
    from trainables.backbones.lookup import load_backbone
    from trainables.methods.shared.lookup import load_method
    from vqa_data.dataset import DataSet

    enter_working_folder(needs.working_folder)
    worker, folder = f"The worker at {ray.util.get_node_ip_address()}", needs.marker.parent
    try:
        found = DataSet(needs.data)
        if found.manifest.fingerprint != needs.fingerprint or not len(found.regions.features):
            return f"{worker} sees another data set at {needs.data}. {_MOUNT_IT}"
    except (InputError, OSError):
        return f"{worker} cannot see the data set {needs.data}. {_MOUNT_IT}"
    if not os.access(needs.marker, os.R_OK) or not os.access(folder, os.W_OK):
        return f"{worker} cannot see or write the study folder {folder}. {_MOUNT_IT}"
    try:
        load_backbone(needs.backbone, needs.import_paths)
        for reference in needs.methods:
            load_method(reference, needs.import_paths)
    except ValueError as error:
        return f"{worker}: {error} `ray job submit --working-dir` brings it along."
    problem = card_problem() if needs.gpus else None
    return problem and f"{worker} {problem}"


@cache
def _check_once(needs_json: str) -> dict[str, Any]:
    needs = Needs.model_validate_json(needs_json)
    problem = unmet(needs)
    from trainables.training.compute import choose_device

    lacks_card = not problem and bool(needs.gpus) and choose_device(needs.gpus).type == "cpu"
    return {
        "node": ray.get_runtime_context().get_node_id(),
        "unmet": problem,
        "lacks_card": lacks_card,
    }


class CheckedTrainable(VqaTrainable):
    """Its first step trains nothing, and says where it is and what is lacking there. Tune places a trial on any node,
    however lately that has joined, so only here is the check sure to come before training."""

    def setup(self, config: dict[str, Any]) -> None:
        self._needs: str | None = config.get("needs")
        self._dismissed = "job" not in config
        if not self._dismissed:
            super().setup(config)

    def step(self) -> dict[str, Any]:
        if self._dismissed:
            raise RuntimeError("There is no work, and Tune lets an actor go only when it fails.")
        needs, self._needs = self._needs, None
        return dict(_check_once(needs)) if needs else super().step()
