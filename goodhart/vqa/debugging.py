"""Runs a short trial in this process, where `print`, `breakpoint()` and a debugger work."""

import tempfile
from dataclasses import replace
from pathlib import Path

from safetensors.torch import load
from torch import Tensor

from goodhart.planning.wish import Wish
from goodhart.vqa.planning.plan import VqaPlan
from goodhart.vqa.planning.request import make_request
from search_spaces.schema import VqaStudyFile
from study.errors import one_of
from study.record.facts import WEIGHTS
from study.record.folder import StudyFolder
from study.record.stored import StoredStudy
from study.terminal import PrintableConsole
from trainables.training.building import build
from trainables.training.job import Job
from trainables.training.trainer import Trainer

STEPS = 20
QUESTIONS = 512


def try_entry(wish: Wish[VqaStudyFile], label: str) -> None:
    """Try an entry at its strongest rung and the first seed.

    It is planned in a scratch folder, so edited code is not refused.
    """
    entry = wish.study.methods[one_of("entry", label, wish.study.methods)]
    changes = {
        "methods": {label: entry},
        "baseline": None,
        "retrain_on": None,
        "cuda_graphs": False,
    }
    with tempfile.TemporaryDirectory() as scratch:
        alone = replace(
            wish,
            study=wish.study.model_copy(update=changes),
            folder=StudyFolder(Path(scratch, "study")),
        )
        request = make_request(alone, PrintableConsole(stderr=True), scratch=Path(scratch))
        plan = request.plan
        method = plan.methods[label]
        job = plan.job(method, method.rungs[-1], plan.study.seeds[0])
        params = ", ".join(f"{name} {value}" for name, value in job.params.items())
        print(f"{label}, seed {job.seed}: {params}")

        lenders = [wish.folder, request.lender.folder] if request.lender else [wish.folder]
        weights = _starting_weights(plan, job, lenders) if job.starts_from else None
        trainer, _ = build(job, weights)
        for epoch in sorted({1, job.epochs}):  # Many methods switch phase part-way.
            numbers = _train_briefly(trainer, epoch) | {"val_all": _val_score(trainer)}
            listed = ", ".join(f"{name} {value:.4g}" for name, value in numbers.items())
            print(f"Epoch {epoch}: {listed}")
    print(
        f"It ran, on at most {STEPS} batches an epoch and {QUESTIONS} val questions. Nothing was "
        "stored."
    )


def _starting_weights(plan: VqaPlan, job: Job, lenders: list[StudyFolder]) -> dict[str, Tensor]:
    """Return the weights of a finished pretraining in one of these folders, or of a brief one."""
    for folder in lenders:
        if not folder.exists:
            continue
        root = StoredStudy.open(folder.path).root
        run = plan.pretraining_of(job.seed).finished_in(root)
        start = job.starting_checkpoint(run.checkpoints) if run else None
        if start:
            return load(root.read(start.files[WEIGHTS]))

    print(f"The study has no pretraining yet, so this starts from {STEPS} steps of one.")
    trainer, _ = build(plan.pretraining_job(job.seed))
    _train_briefly(trainer, epoch=1)
    return trainer.weights()


def _train_briefly(trainer: Trainer, epoch: int) -> dict[str, float]:
    losses = [loss.item() for loss in trainer.steps(trainer.start_epoch(epoch)[:STEPS])]
    numbers = {"loss": sum(losses) / len(losses)} if losses else {}
    return numbers | trainer.method.logged_sums.means()


def _val_score(trainer: Trainer) -> float:
    labels = trainer.data.dataset.labels("val")
    rows = labels.rows(trainer.data.answer_type)[:QUESTIONS]
    predictions = trainer.predict(trainer.data.split("val")[rows])
    return 100 * float(labels.credit(rows, predictions).mean())
