"""Every trial and pretraining has its epochs and weights, and they are what the study says produced them."""

from study.scoring.scorer import Row, open_row
from study.store.manifest import Manifest
from study.store.progress import Progress
from study.store.trials import StoredTrials
from study.verification.findings import Findings
from trainables.training.trial_files import Epoch, TrialFiles, kept_weights

Rows = dict[tuple[str, int], Row]  # By trial and epoch.


def check_trials(found: Findings, manifest: Manifest, progress: Progress, weights: bool) -> Rows:
    """Returns the open part of each epoch's row, from the trials' own files."""
    stored, study, rows = StoredTrials(found.folder), manifest.study, Rows()
    found.problems += stored.problems([], ignored=[trial.trial for trial in progress.trials])
    fine_tuned = {
        trial.seed for trial in progress.trials if manifest.methods[trial.method].fine_tunes
    }
    for seed in study.seeds:
        with found.noting():
            files = stored.pretraining(seed)
            count = (study.pretrain.epochs or 0) if seed in fine_tuned else files.last_recorded()
            epochs = _read_epochs(files, count) if weights or files.path.exists() else []
            if weights:
                _read_weights(files, epochs, is_over=count == study.pretrain.epochs)
    for trial in progress.trials:
        with found.noting():
            files, epochs = stored.files(trial), stored.epochs(trial)
            rows |= {(trial.trial, epoch.number): open_row(trial, epoch) for epoch in epochs}
            if weights and trial.is_settled:
                _read_weights(files, epochs, is_over=True)
            elif weights:
                files.remedy = (
                    f"The trial goes on from an earlier epoch with {found.folder.run_command()}."
                )
                epochs = _read_epochs(files, max(files.last_recorded(), len(trial.values)))
                _read_weights(
                    files, epochs, is_over=len(epochs) == study.methods[trial.method].epochs
                )
    too = ", and their weights" * weights
    found.checked.append(
        f"{len(rows):,} epochs of {len(progress.trials):,} trials, what produced them{too}."
    )
    return rows


def _read_epochs(files: TrialFiles, count: int) -> list[Epoch]:
    return [files.read_epoch(number)[0] for number in range(1, count + 1)]


def _read_weights(files: TrialFiles, epochs: list[Epoch], is_over: bool) -> None:
    if epochs:
        for number in kept_weights(epochs):
            files.read_weights(number)
        if not is_over:
            files.read_optimizer(len(epochs))
