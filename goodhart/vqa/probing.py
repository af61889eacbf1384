"""Decides which checkpoints to probe, and keeps what the probes find."""

from typing import TYPE_CHECKING

import msgspec
import pandas as pd
from rich.console import Console

from goodhart.messages import caution
from goodhart.vqa.details import BOXES, PROBES, UNPROBED, kept_weights
from goodhart.vqa.own_code import code_behind
from goodhart.vqa.probes import boxes_of, probe_of, why_unprobed
from goodhart.vqa.scorers import CandidateScorer
from goodhart.vqa.task import VQA_TASK
from study.audit.claims import claims_of
from study.audit.scored_split import Key, keys_of
from study.audit.study import Study
from study.errors import InputError
from study.execution.errands import Errand, Workers, describe_failure
from study.places.address import map_at
from study.record.splits import score_name
from study.record.stored import StoredStudy
from study.settings.source import INSTALLED_ONLY, ImportPaths

if TYPE_CHECKING:
    from trainables.training.saved_model import SavedModel

_BLIND_PROBE = "trainables.probes:probe"


def probe_picks(
    stored: StoredStudy,
    scorer: CandidateScorer,
    import_paths: ImportPaths | None,
    workers: Workers,
    console: Console,
) -> None:
    """Probe every checkpoint that a verdict may ask about, unless that has been done.

    The `workers` do all that needs no answers. Without `import_paths`, a user's methods and
    backbone are left out, since a folder is not trusted to name code.
    """
    try:
        study = Study(stored.record(with_linked=False), VQA_TASK)
        due = due_probes(stored, study)
        if due or not stored.sighted.has_intact(BOXES):
            with console.status("Probing the picks with shuffled images and cues"):
                messages = _probe(stored, study, due, scorer, import_paths, workers)
            for message in dict.fromkeys(messages):
                caution(console, message)
    except (InputError, TimeoutError) as error:
        caution(console, f"The probes stopped early: {error}")


def due_probes(stored: StoredStudy, study: Study) -> list[Key]:
    """Return the checkpoints that a verdict may ask about, and that lack a test set's probe."""
    near_rungs = [rung.picks for claim in claims_of(study) for rung in claim.near_rungs()]
    test_scores = [score_name(test) for test in study.record.test_sets]
    due = []
    for key in _with_weights(stored, [*_picks(study), *near_rungs]):
        checkpoint = study.checkpoint(*key)
        name = f"{PROBES}{checkpoint['id']}"
        probe = probe_of(study.record, checkpoint) if stored.sighted.has_intact(name) else None
        scored = set(checkpoint[test_scores].dropna().index)
        if not scored <= set(probe.shuffled if probe else ()):
            due.append(key)
    return due


def unprobed_picks(stored: StoredStudy, study: Study) -> list[str]:
    """Return a sentence for each pick that has its weights, and no probe at all."""
    reasons = why_unprobed(study.record)
    usual_reason = "`goodhart sync` does that."
    return [
        f"{trial}, epoch {epoch}, was not probed: {reasons.get(trial, usual_reason)}"
        for trial, epoch in _with_weights(stored, _picks(study))
        if probe_of(study.record, study.checkpoint(trial, epoch)) is None
    ]


def _probe(
    stored: StoredStudy,
    study: Study,
    due: list[Key],
    scorer: CandidateScorer,
    import_paths: ImportPaths | None,
    workers: Workers,
) -> list[str]:
    """Probe these checkpoints, and return a message for each that could not be."""
    from goodhart.vqa.measuring import Prober  # These two import torch.
    from goodhart.vqa.models import saved_model

    reasons = {}
    messages = []
    if import_paths is None:
        own = [key for key in due if code_behind(study.info, study.trials[key[0]].method)]
        due = [key for key in due if key not in own]
        for trial, _ in own:
            reasons[trial] = "only `goodhart run` imports code of your own."
            command = stored.folder.run_command()
            messages.append(f"Probing imports your own code, which only {command} does.")

    def model_of(key: Key) -> "SavedModel":
        trial, epoch = key
        paths = import_paths or INSTALLED_ONLY
        gpus = study.settings.resources.gpu
        return saved_model(stored.root, trial, int(epoch), scorer.data, paths, gpus)

    models = list(map_at(stored.folder.path, model_of, due))
    errands = [Errand(_BLIND_PROBE, msgspec.msgpack.encode(model)) for model in models]
    prober = Prober(scorer)
    for (trial, epoch), model, reply in zip(due, models, workers(errands), strict=True):
        failure = reply.failure
        if failure is None:
            try:
                probe = prober.complete(reply.result, model.on_cpu())
            except Exception as error:  # A method's own code runs here.
                failure = describe_failure(error)
            else:
                stored.sighted.attach(f"{PROBES}{study.checkpoint(trial, epoch)['id']}", probe)
        if failure:  # The scores stand without the probe.
            reasons[trial] = failure
            messages.append(f"The probes stopped at {trial} ({failure})")

    stored.sighted.attach(UNPROBED, reasons)
    earlier_boxes = boxes_of(study.record) if stored.sighted.has_intact(BOXES) else {}
    stored.sighted.attach(BOXES, earlier_boxes | prober.boxes())
    return messages


def _picks(study: Study) -> list[pd.DataFrame]:
    """Return every rule's picks, and what they are measured from."""
    if study.baseline:
        return [study.picks]
    plain = [label for label, facts in study.info.methods.items() if facts.zero_is_plain]
    rungs = study.final_rungs
    return [study.picks, rungs[(rungs["strength"] == 0) & rungs["method"].isin(plain)]]


def _with_weights(stored: StoredStudy, picks: list[pd.DataFrame]) -> list[Key]:
    """Return the picks that have weights. Those are kept by val, so a test-set pick may not."""
    keys = dict.fromkeys(key for rows in picks for key in keys_of(rows))
    return list(kept_weights(stored.root, keys))
