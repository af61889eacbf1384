"""Scores what a user's function reports. It holds the labels of the open splits, and no others."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import msgspec
import numpy as np
import pandas as pd

from study.errors import some_of
from study.record.attachments import decode_attachment, examples_of
from study.record.blobs import Arrays, decode_arrays, encode_arrays
from study.record.facts import RawResults, ReportedEpoch, Scored
from study.record.frames import splits_named
from study.record.info import Seal, StudyInfo
from study.record.labelled import OUTPUTS, labels_in
from study.record.splits import OOD_TEST, VAL, WHOLE, Split
from study.record.stored import StoredStudy
from study.scoring.examples import Examples, ExampleScorer
from study.scoring.scoring import attach_missing
from study.search.referee import RefusedReportError

_SELF_REPORTED = Seal("reported")


@dataclass(frozen=True, kw_only=True)
class OwnScores:
    """What the study file says of the numbers that a function works out itself."""

    lower_is_better: list[str]  # The splits that it names.
    is_lower: Callable[[str], bool]
    needs_examples: bool  # Whether its objective or its metric is made of groups.
    unit: str | None  # "share", "percent" or "own". None if it does not say.
    test_size: int | None


class FunctionReferee:
    """A study's first report settles what every later one must give.

    `examples` are those of the study's file of labels, if it has one, without the sealed labels.
    """

    def __init__(self, stored: StoredStudy, examples: Examples, own: OwnScores) -> None:
        self._root = stored.root
        self._sighted = stored.sighted
        self._labelled = examples
        self._val_labels = set(examples[VAL].get("label", ())) if examples else set()
        self._own = own
        self._scorer: ExampleScorer | None = None
        self._ids: dict[str, list[str]] = {}  # As earlier reports have listed them.

    def with_open_scores(self, epoch: ReportedEpoch) -> ReportedEpoch:
        results = epoch.results
        assert results
        outputs = decode_arrays(results.arrays) if results.arrays else {}
        if OUTPUTS not in self._root.info.details:
            self._settle(results, outputs)
        self._require_as_settled(results, outputs)

        splits = self._root.info.splits
        if results.kind == "scores":
            scores = {
                split: {WHOLE: _in_unit(score, splits[split])}
                for split, score in results.scores.items()
                if not splits[split].sealed
            }
            stored = None
        else:
            scorer = self._scorer_of(results)
            scores = scorer.score_open(outputs)
            stored = encode_arrays(scorer.open_part(outputs))
        return ReportedEpoch(msgspec.structs.replace(epoch.checkpoint, scores=scores), stored)

    def put_away(self, checkpoint: str, epoch: ReportedEpoch) -> None:
        results = epoch.results
        assert results
        info = self._root.info
        seal = info.seal or _SELF_REPORTED
        if results.kind == "outcomes":
            scores, outcomes = self._scorer_of(results).score(decode_arrays(results.arrays))
            if all(np.isfinite(own).all() for own in outcomes.values()):
                self._sighted.add_scores(checkpoint, seal, scores, outcomes)
        elif results.kind == "scores":
            scores = {
                split: {WHOLE: _in_unit(score, info.splits[split])}
                for split, score in results.scores.items()
                if info.splits[split].sealed and np.isfinite(score)
            }
            self._sighted.add(Scored(checkpoint, seal, scores, None))

    def _settle(self, results: RawResults, outputs: Arrays) -> None:
        info = self._root.info
        info = info.replace(details=info.details | {OUTPUTS: results.kind})
        if results.kind == "predictions":
            if self._own.lower_is_better:
                raise self._refusal(
                    results, "predictions earn an accuracy, so `lower_is_better` cannot hold."
                )
        elif results.kind == "scores" and self._own.needs_examples:
            raise self._refusal(
                results, "this `objective` or `metric` needs each example's result."
            )
        else:
            splits = self._own_splits(results, outputs, info)
            info = info.replace(
                splits=splits, is_known_blind=False, seal=info.seal or _SELF_REPORTED
            )
        self._root.configure(info)

    def _own_splits(
        self, results: RawResults, outputs: Arrays, info: StudyInfo
    ) -> dict[str, Split]:
        """Describe the splits of a function that scores itself, from val's numbers alone."""
        own = self._own
        names = list(results.scores or outputs)
        unknown = set(own.lower_is_better).difference(names)
        if unknown:
            raise self._refusal(
                results, f"it lacks {some_of(unknown)}, which `lower_is_better` names."
            )

        splits = splits_named(names)
        for name in names:
            is_lower = own.is_lower(name)
            unit = own.unit or "own"
            if own.unit is None and outputs and is_lower == (VAL in own.lower_is_better):
                unit = "share" if _are_shares(outputs[VAL], is_lower) else "own"
            has_groups = outputs and name in info.splits
            splits[name] = Split(
                sealed=splits[name].sealed,
                lower_is_better=is_lower,
                is_percentage=unit != "own",
                given_as_shares=unit == "share",
                aggregate=info.splits[name].aggregate if has_groups else "mean",
                size=len(outputs.get(name, ())),
                effective_size=own.test_size if own.test_size and name == OOD_TEST else 0,
            )
        return splits

    def _require_as_settled(self, results: RawResults, outputs: Arrays) -> None:
        info = self._root.info
        kind = info.details[OUTPUTS]
        if results.kind != kind:
            raise self._refusal(
                results, f"it gives {results.kind}, and the study's first gave {kind}."
            )
        if kind == "predictions":
            self._require_one_of_two(results, outputs)
            return
        settled = {name for name, split in info.splits.items() if not split.same_as}
        given = set(results.scores or outputs)
        if given != settled:
            had = some_of(sorted(settled))
            problem = f"it has {some_of(sorted(given))}, and the study's first had {had}."
            raise self._refusal(results, f"{problem} For other splits, choose another --out.")

        val = info.splits[VAL]
        on_val = outputs[VAL] if outputs else np.array([results.scores[VAL]])
        highest = 1 if val.given_as_shares else 100
        if val.is_percentage and not ((on_val >= 0) & (on_val <= highest)).all():
            problem = f"a number on val is not between 0 and {highest}."
            raise self._refusal(results, f"{problem} If that is right, set `unit: own`.")

    def _require_one_of_two(self, results: RawResults, outputs: Arrays) -> None:
        """Refuse 0 and 1 for labels such as -1 and 1, which would only pass for a poor model."""
        _, predicted = labels_in(outputs, VAL) or (None, [])
        if len(self._val_labels) == 2 and "0" in set(predicted) - self._val_labels:
            labels = " and ".join(sorted(self._val_labels))
            raise self._refusal(results, f"it predicts 0, and the labels are {labels}.")

    def _scorer_of(self, results: RawResults) -> ExampleScorer:
        if self._scorer is None:
            splits = self._root.info.splits
            examples = self._labelled or self._listed_by(results)
            examples = {name: table for name, table in examples.items() if name in splits}
            self._scorer = ExampleScorer(examples, splits)
            attach_missing(self._root, self._scorer.open_attachments())
            if results.kind == "outcomes":
                attach_missing(self._sighted, self._scorer.attachments())
        for split, ids in results.ids.items():
            if ids != self._ids[split]:
                problem = f"its examples of {split} are not those of the study's first report."
                raise self._refusal(results, problem)
        return self._scorer

    def _listed_by(self, results: RawResults) -> Mapping[str, pd.DataFrame]:
        """Return the examples of a study without labels: the stored ones, or else this report's."""
        for split, ids in results.ids.items():
            blob = self._root.attached.get(examples_of(split))
            stored = decode_attachment(self._root.read(blob), blob.name) if blob else None
            self._ids[split] = ids if stored is None else stored["id"].tolist()
        return {
            split: pd.DataFrame({"id": ids, "cluster": ids, "group": WHOLE}, dtype="str")
            for split, ids in self._ids.items()
        }

    def _refusal(self, results: RawResults, problem: str) -> RefusedReportError:
        return RefusedReportError(f"The report at {results.place} is refused: {problem}")


def _in_unit(score: float, split: Split) -> float:
    return round(100 * score, 10) if split.given_as_shares else score


def _are_shares(outcomes: np.ndarray, lower_is_better: bool) -> bool:
    """Tell credits and errors from other outcomes. A small loss is between 0 and 1 too."""
    if lower_is_better:
        return bool(np.isin(outcomes, [0, 1]).all())
    return bool(((outcomes >= 0) & (outcomes <= 1)).all())
