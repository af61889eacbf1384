"""`run --debug`: a short trial in this process, where `print`, `breakpoint()` and a debugger work."""

import tempfile
from collections.abc import Callable
from pathlib import Path

from search_spaces.loading import Origin
from search_spaces.schema import StudyFile
from study.commands.process import restored_process
from study.commands.request import folder_for, make_request
from study.errors import one_of
from study.planning.plan import Plan
from study.store.folder import StudyFolder
from trainables.training.job import Job
from trainables.training.trainer import Trainer
from trainables.training.trial import build, starting_weights

STEPS = 20
QUESTIONS = 512


def debug(
    study: StudyFile, origin: Origin, out: Path | None, label: str, say: Callable[[str], None]
) -> None:
    """At the strongest rung and the first seed. It plans in a scratch folder, so edited code is not refused."""
    entry = {one_of("entry", label, study.methods): study.methods[label]}
    alone = study.model_copy(update={"methods": entry, "retrain_on": None, "cuda_graphs": False})
    with restored_process(), tempfile.TemporaryDirectory() as scratch:
        plan = make_request(alone, origin, Path(scratch, "study"), scenes_in=Path(scratch)).plan
        method, seed = plan.methods[label], plan.study.seeds[0]
        job = plan.job(method, method.rungs[-1], seed, Path(scratch, "trial"))
        say(
            f"{label}, seed {seed}: {', '.join(f'{name} {value}' for name, value in job.params.items())}"
        )
        weights = None
        if job.pretrained:
            lenders = [folder_for(study, out)]
            lenders += (
                [StudyFolder(origin.locate(study.pretrain.source))] if study.pretrain.source else []
            )
            weights = (
                starting_weights(lent) if (lent := _with_pretraining(job, plan, lenders)) else None
            )
            if weights is None:
                say(f"The study has no pretraining yet, so this starts from {STEPS} steps of one.")
                pretraining = build(plan.pretraining_job(seed))[0]
                _train_briefly(pretraining, 1)
                weights = pretraining.weights()
        trainer = build(job, weights)[0]
        for epoch in sorted({1, job.epochs}):  # Many methods switch phase part-way.
            numbers = _train_briefly(trainer, epoch) | {"val_all": _val_score(trainer)}
            say(
                f"Epoch {epoch}: {', '.join(f'{name} {value:.4g}' for name, value in numbers.items())}"
            )
    say(
        f"It ran, on at most {STEPS} batches an epoch and {QUESTIONS} val questions. Nothing was stored."
    )


def _with_pretraining(job: Job, plan: Plan, folders: list[StudyFolder]) -> Job | None:
    whole = (plan.pretrained(job.seed, folder) for folder in folders)
    found = next(
        (files.path for files in whole if files.is_complete(plan.pretraining.epochs)), None
    )
    return job.model_copy(update={"pretrained": found}) if found else None


def _train_briefly(trainer: Trainer, epoch: int) -> dict[str, float]:
    losses = [loss.item() for loss in trainer.steps(trainer.start_epoch(epoch)[:STEPS])]
    return (
        {"loss": sum(losses) / len(losses)} if losses else {}
    ) | trainer.method.logged_sums.means()


def _val_score(trainer: Trainer) -> float:
    labels = trainer.data.dataset.labels("val")
    rows = labels.rows(trainer.data.answer_type)[:QUESTIONS]
    return 100 * float(labels.credit(rows, trainer.predict(trainer.data.split("val")[rows])).mean())
