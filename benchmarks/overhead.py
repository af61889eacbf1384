"""What Ray, Optuna, the examiner and MLflow add to the training itself.

python -m benchmarks.overhead share   20 trials of about 30 s
python -m benchmarks.overhead scale   500 trials that train nothing
"""

import argparse
import json
import math
import tempfile
from pathlib import Path

from benchmarks.measuring import goodhart
from study.audit.study import Study

_AT_ONCE = 2
_SECONDS_PER_TRIAL = 30


def run(folder: Path, name: str, methods: dict[str, object]) -> tuple[float, Study]:
    settings = {"name": name, "data": "scenes", "max_concurrent": _AT_ONCE, "methods": methods}
    (folder / "study.yaml").write_text(json.dumps(settings))
    return goodhart("run", folder / "study.yaml", "--out", folder / name).seconds, Study(folder / name)


def share(folder: Path) -> None:
    epoch = run(folder, "pilot", {"butd": {"epochs": 5, "trials": 1}})[1].table["seconds"].median()
    wall, study = run(folder, "share", {"butd": {"epochs": math.ceil(_SECONDS_PER_TRIAL / epoch), "trials": 19}})
    table = study.table
    working = table["seconds"].sum() / _AT_ONCE
    between = table["finished_at"].max() - (table["finished_at"] - table["seconds"]).min()
    print(f"20 trials of {working * _AT_ONCE / 20:.0f} s, {_AT_ONCE} at a time, in {wall:.0f} s of wall time")
    print(
        f"Not spent in an epoch: {1 - working / wall:.1%}, "
        f"of which {wall - between:.0f} s before the first and after the last"
    )


def scale(folder: Path) -> None:
    ended = run(folder, "scale", {"inverted_prior": {"trials": 499}})[1].table["finished_at"].sort_values().to_numpy()
    early, late = ((ended[last] - ended[last - 40]) / 40 for last in (49, 499))
    print(f"Wall time per trial: {early:.3f} s up to the 50th, {late:.3f} s up to the 500th ({late / early:.2f}×)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=["share", "scale"])
    with tempfile.TemporaryDirectory() as scratch:
        {"share": share, "scale": scale}[parser.parse_args().measure](Path(scratch))


if __name__ == "__main__":
    main()
