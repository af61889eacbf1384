"""Compare in-domain accuracy with and without the two shortcuts, over three seeds.

The shortcuts are grouped batches and the shared dropout mask.

python -m benchmarks.shortcuts DATA
"""

import argparse
import json
import tempfile
from pathlib import Path

from benchmarks.measuring import goodhart
from goodhart.tasks import open_study


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help='a prepared data set, or "scenes"')
    data = parser.parse_args().data
    with tempfile.TemporaryDirectory() as scratch:
        for name, used in (("with", True), ("without", False)):
            model = {"grouped_batches": used, "shared_dropout": used}
            settings = {
                "name": name,
                "data": data,
                "model": model,
                "seeds": [0, 1, 2],
                "methods": ["butd"],
            }
            study_file = Path(scratch, "study.yaml")
            study_file.write_text(json.dumps(settings))
            out = Path(scratch, name)
            goodhart("run", study_file, "--out", out)

            scores = open_study(out).picked("in_domain")["id_test_all"]
            by_seed = ", ".join(f"{score:.2f}" for score in scores)
            print(f"{name:8} id_test {scores.mean():.2f} (seeds: {by_seed})", flush=True)


if __name__ == "__main__":
    main()
