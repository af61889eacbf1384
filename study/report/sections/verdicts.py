"""The verdicts in words, and how they were reached."""

from collections import Counter
from collections.abc import Sequence

from study.audit.claims import Claim
from study.audit.rules import RULES, TEST_SET
from study.audit.study import Study
from study.audit.verdicts import Verdict
from study.report.document import Note
from study.report.wording import pick_name

NOTHING_TO_JUDGE = (
    "The study has no trained method besides the baseline, so there is no gain to judge."
)


def verdict_notes(claims: Sequence[Claim], test_set_claims: Sequence[Claim]) -> list[Note]:
    """Give each method's verdict, and then the one that choosing on the test set would give."""
    notes = []
    for claim, test_set_claim in zip(claims, test_set_claims, strict=True):
        verdict = claim.verdict
        notes.append(Note(f"{verdict.verdict.capitalize()}: {verdict.sentence}"))
        if claim.rule != TEST_SET:
            tempting = test_set_claim.verdict
            notes.append(
                Note(f"If chosen on the test set, {tempting.verdict}: {tempting.sentence}")
            )
    return notes


def overall(verdicts: Sequence[Verdict]) -> str:
    """Sum up the verdicts on all methods."""
    if len(verdicts) == 1:
        return f"The verdict on {verdicts[0].method} is: {verdicts[0].verdict}."
    gaining = [verdict.method for verdict in verdicts if verdict.verdict == "gain"]
    if gaining:
        lead = f"A gain that passes the checks: {', '.join(gaining)}."
    else:
        lead = "No gain stands and passes the checks."
    counts = Counter(verdict.verdict for verdict in verdicts)
    tally = ", ".join(f"{word} {count}" for word, count in counts.most_common())
    return f"{lead} Of {len(verdicts)} methods: {tally}."


def basis(study: Study, rule: str) -> str:
    """Say how the verdicts under a rule were reached."""
    sentences = [
        f"A method's {pick_name(rule)} is set against the baseline's, on {study.tested()}.",
        f"The margin, which is the least change worth having, is {study.margin:g}.",
    ]
    tested = len(study.tested_methods)
    if tested > 1:
        sentences.append(f"A gain must survive Holm's correction for the {tested} methods tested.")
    if RULES[rule].reads_test:
        sentences.append(
            f"That rule reads the test set, so {treatment_of_luck(study)}, and a gain is at best "
            "suspect."
        )
    return " ".join(sentences)


def against_which_pick(study: Study) -> str:
    """Say that the two verdicts, which stand together, measure from different checkpoints."""
    reference = study.baseline or "the zero rung"
    return f"Each pick is set against the same pick of {reference}, so the two gains start apart."


def treatment_of_luck(study: Study) -> str:
    """Return a clause on whether the luck of a pick that the test set made is taken out."""
    if study.split:
        return f"each {study.words.cluster} is scored by the pick that was made without it"
    return "its scores include luck, which only predictions would let us take out"
