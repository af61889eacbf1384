"""Asks the workers that there are whether they can run a study. Each is asked again before its first trial."""

import uuid
from collections.abc import Sequence
from pathlib import Path

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from study.errors import InputError
from study.execution.worker import Needs, unmet
from study.planning.plan import Plan
from trainables.trainable import enter_working_folder


def check_out_folder(folder: Path) -> None:
    if "working_dir_files" in folder.resolve().parts:
        raise InputError(
            f"{folder.resolve()} is in the job's working copy, which Ray deletes. Give --out on a shared volume."
        )


def needs_of(plan: Plan, marker: Path, working_folder: Path) -> Needs:
    return Needs(
        data=(working_folder / plan.data.path).resolve(),
        fingerprint=plan.data.manifest.fingerprint,
        marker=(working_folder / marker).resolve(),
        methods=[method.reference for method in plan.methods.values()],
        backbone=plan.study.model.backbone,
        import_paths=list(plan.import_paths),
        working_folder=working_folder,
        gpus=plan.study.resources.gpu,
    )


def check_workers(nodes: Sequence[str], plans: Sequence[Plan], working_folder: Path) -> None:
    marker = working_folder / plans[0].folder.path / f".visible-{uuid.uuid4().hex}"
    needs = [needs_of(plan, marker, working_folder) for plan in plans]
    uses_cards = bool(needs[0].gpus)
    here = (
        None if uses_cards else ray.get_runtime_context().get_node_id()
    )  # Here only the card can be in doubt.
    places = [NodeAffinitySchedulingStrategy(node, soft=True) for node in nodes if node != here]
    # A process that has tried the card holds some of its memory until it ends.
    ask = ray.remote(num_cpus=0, max_calls=1 if uses_cards else 0)(unmet)
    marker.touch()
    try:
        problems = ray.get(
            [
                ask.options(scheduling_strategy=place).remote(each)
                for place in places
                for each in needs
            ]
        )
    except ray.exceptions.RayError as error:
        reason = str(error).strip().rpartition("\n")[2]
        raise OSError(
            f"A worker cannot run goodhart ({reason}). Give every node the same image"
        ) from error
    finally:
        marker.unlink()
        enter_working_folder(working_folder)
    if any(problems):
        raise InputError("\n".join(sorted(set(filter(None, problems)))))
