"""A gain that must pass and one that must not, on real questions: `python -m benchmarks.real_verdicts DATA`."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import goodhart
from study.audit.claims import claims_of
from study.audit.study import Study

# Each with the rule that it is judged by.
STUDIES: dict[str, tuple[str, dict[str, Any]]] = {
    "longer": (
        "in_domain",
        {"questions": "other", "methods": {"butd": {"epochs": 2}, "trained_on": {"method": "butd", "epochs": 10}}},
    ),
    "random-image": (
        "oracle",
        {
            "pretrain": {"epochs": 6},
            "methods": {
                "butd": {"epochs": 6},
                "inverted_prior": {},
                "top_answer_masked": {},
                "random_image": {"ladder": [0, 3, 5, 12], "epochs": 2},
            },
        },
    ),
}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for name, (rule, settings) in STUDIES.items():
            folder = Path(scratch, name)
            goodhart.run({"name": name, "seeds": [0, 1, 2], **settings}, data=sys.argv[1], out=folder)
            (claim,) = claims_of(Study.open(folder), rule)
            print(f"{claim.verdict.verdict}: {claim.verdict.sentence}")
            print(*(f"  {own.check}, {own.verdict}: {own.sentence}" for own in claim.checks), sep="\n", flush=True)


if __name__ == "__main__":
    main()
