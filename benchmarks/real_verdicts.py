"""A gain that must pass, on real questions: `python -m benchmarks.real_verdicts DATA`."""

import sys
import tempfile
from pathlib import Path

import goodhart
from study.audit.claims import claims_of
from study.audit.study import Study

STUDY = {
    "name": "longer",
    "seeds": [0, 1, 2],
    "questions": "other",
    "methods": {"butd": {"epochs": 2}, "trained_on": {"method": "butd", "epochs": 10}},
}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        study = goodhart.run(STUDY, data=sys.argv[1], out=Path(scratch, "study"))
        (claim,) = claims_of(Study.open(study.path), "in_domain")
        print(f"{claim.verdict.verdict}: {claim.verdict.sentence}")
        print(*(f"  {own.check}, {own.verdict}: {own.sentence}" for own in claim.checks), sep="\n")


if __name__ == "__main__":
    main()
