"""What was measured with a checkpoint's weights and the sealed answers, as the record holds it."""

import msgspec
import pandas as pd

from goodhart.vqa.details import BOXES, PROBES, UNPROBED
from study.record.record import Record


class Grounding(msgspec.Struct):
    questions: int
    cpig: float | None
    spearman: float | None


class Probe(msgspec.Struct):
    grounding: dict[str, Grounding]  # By cue set.
    most_sensitive: dict[str, int]  # The region behind the prediction, by question id.
    shuffled: dict[str, float] = {}  # Its sealed scores when the images are shuffled.
    subsets: str = ""  # The fingerprint of the slices and pairs that those scores include.


class Box(msgspec.Struct, array_like=True):
    corners: tuple[float, float, float, float]  # As shares of the image.
    name: str


def probe_of(record: Record, candidate: pd.Series) -> Probe | None:
    """Return a candidate's probe, without its scores on slices that have changed since."""
    probe = record.attachments.value(f"{PROBES}{candidate.get('id')}", Probe)
    seal = record.info.seal
    if probe and seal and probe.subsets != seal.subsets:
        for name, (split, _) in record.score_columns.items():
            if record.info.splits[split].parent:
                probe.shuffled.pop(name, None)
    return probe


def probes_of(record: Record, picks: pd.DataFrame) -> dict[int, Probe]:
    """Return the probes of the picks that have one, by the index of `picks`."""
    probes = {index: probe_of(record, pick) for index, pick in picks.iterrows()}
    return {index: probe for index, probe in probes.items() if probe}


def boxes_of(record: Record) -> dict[str, list[Box]]:
    """Return the regions of the questions that were probed one by one, by question id."""
    return record.attachments.value(BOXES, dict[str, list[Box]]) or {}


def why_unprobed(record: Record) -> dict[str, str]:
    """Return why picks could not be probed, by trial."""
    return record.attachments.value(UNPROBED, dict[str, str]) or {}
