"""Measure a trial's private memory at the papers' size, for two numbers of images. Linux only.

python -m benchmarks.memory
"""

import multiprocessing
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.synthetic import paper_sized
from trainables.methods import Method
from trainables.settings import MODELS
from trainables.training.building import build
from trainables.training.job import Job


def _gigabytes(field: str) -> float:
    """Read one of this process's memory figures from the kernel."""
    status = Path("/proc/self/status").read_text()
    kibibytes = int(status.split(f"{field}:")[1].split()[0])
    return kibibytes * 1024 / 1e9


def measure(data: Path) -> tuple[float, float]:
    """Return the peak of private memory and the size of the mapped files, in gigabytes.

    The trial gathers every batch of an epoch, trains on three, copies its weights and predicts.
    """
    samples = []

    def watch() -> None:
        while True:
            samples.append(_gigabytes("RssAnon"))
            time.sleep(0.005)

    threading.Thread(target=watch, daemon=True).start()
    # Without grouping, a batch holds more images and so takes more memory.
    model = MODELS["butd"]
    job = Job(
        data=str(data),
        model=model,
        method="trainables.methods.butd:Baseline",
        params=Method.resolve({}, model).model_dump(),
        seed=0,
        epochs=1,
    )
    trainer, _ = build(job)
    cuts = trainer.start_epoch(1)
    for number, batch in enumerate(trainer.data.batches(trainer.data.train, cuts)):
        if number < 3:
            trainer.step(batch)
    trainer.weights()
    trainer.predict(trainer.data.train[np.arange(1024)])
    return max(samples), _gigabytes("RssFile")


def main() -> None:
    for images in (1000, 20_000):
        with (
            tempfile.TemporaryDirectory() as scratch,
            multiprocessing.get_context("spawn").Pool(1) as pool,
        ):
            dataset = paper_sized(Path(scratch), images, 40_000)
            private, mapped = pool.apply(measure, [dataset.path])
        print(
            f"{images:,} images: {private:.2f} GB private at the peak, "
            f"{mapped:.2f} GB mapped and shared",
            flush=True,
        )


if __name__ == "__main__":
    main()
