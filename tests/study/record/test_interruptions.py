"""Every command that writes is interrupted at its writes, by a kill and by a full disk.

What is left must be the old state or the new one, and the same command must then finish. A seeded
draw takes a few of each command's writes. SWEEP_WRITES in the environment says how many, so a large
number takes them all, and SWEEP_SEED gives another draw.
"""

import errno
import os
import random
import shutil
import sys
import zipfile
from contextlib import contextmanager, suppress
from pathlib import Path

import pandas as pd
import pytest

import goodhart
from study.record.checking import damaged_files
from study.record.folder import StudyFolder
from study.record.stored import StoredStudy
from tests import samples
from tests.released.archives import unpack
from tests.studies import InProcess, files_in, study_file

WRITES_TRIED = int(os.environ.get("SWEEP_WRITES", 3))
SCORES = "method,trial,val_all,ood_test_all\nm,a,60,30\nm,b,50,40\n"


class Disk:
    """Counts the changes to a folder, and from one of them on lets none succeed.

    After a kill nothing can be removed or renamed either. On a full disk, it can.
    """

    current = None
    is_listening = False

    def __init__(self, folder, fault=None, fails_from=float("inf")):
        self.folder = str(folder)
        self.fault = fault
        self.fails_from = fails_from
        self.changes = 0

    @contextmanager
    def in_use(self):
        if not Disk.is_listening:  # An audit hook sees every way of writing, and is never removed.
            sys.addaudithook(
                lambda event, details: Disk.current and Disk.current.see(event, details)
            )
            Disk.is_listening = True
        Disk.current = self
        try:
            yield self
        finally:
            Disk.current = None

    def see(self, event, details):
        if event not in ("open", "os.mkdir", "os.rename", "os.remove", "os.rmdir"):
            return
        if isinstance(details[0], int):
            return
        path = Path(os.fsdecode(details[0])).absolute()
        if event == "open":
            is_change = details[2] & (os.O_WRONLY | os.O_RDWR)
        elif event == "os.mkdir":
            is_change = not path.exists()
        else:
            is_change = path.exists() or details[-1] != -1  # That is a descriptor of its folder.
        needs_room = event in ("open", "os.mkdir")
        if is_change and str(path).startswith(self.folder) and (needs_room or self.fault == "kill"):
            self.changes += 1
            if self.changes > self.fails_from:
                raise OSError(errno.ENOSPC, f"Stopped by a {self.fault}")


def study_in(folder):
    """Return all that a reader would conclude from a study."""
    if not StudyFolder(Path(folder)).exists:
        return None
    results = goodhart.load(folder)
    status = goodhart.status(folder)
    standing = [status[key] for key in ("state", "ended", "damaged", "failures")]
    trials = results.trials.drop(columns=["seconds", "finished_at"], errors="ignore")
    return trials.to_json(), results.gaps.to_json(), standing


class Command:
    """A subclass makes its files in the current folder, and says what the command is."""

    def __init__(self, data):
        self.data = data
        self.set_up()

    def state(self):
        return study_in("out")

    def assert_finished(self):
        assert goodhart.verify("out").problems == []

    def run_study(self, **options):
        methods = {"butd": {"epochs": 1}, "random_image": {"ladder": [1], "epochs": 1}}
        file = study_file(Path(), self.data.path, methods=methods)
        goodhart.run(file, out="out", quiet=True, **options)


class Prepare(Command):
    def set_up(self):
        samples.write_inputs(Path("inputs"), images=30)

    def run(self):
        samples.prepare(Path("data"), samples.recipe(Path("inputs"), sealed=Path("vault")))

    def state(self):
        return (files_in(Path("data")), files_in(Path("vault"))) if Path("data").exists() else None

    def assert_finished(self):
        assert not list(Path().glob(".data.partial"))


class FirstImport(Command):
    def set_up(self):
        Path("runs.csv").write_text(SCORES)

    def run(self):
        goodhart.import_runs("out", runs="runs.csv")


class SecondImport(FirstImport):
    def set_up(self):
        super().set_up()
        self.run()
        Path("runs.csv").write_text("method,trial,val_all,ood_test_all\nm,c,70,20\nm,d,40,55\n")


class SecondImportOfPredictions(Command):
    def set_up(self):
        ids = [self.data.questions(split)["id"] for split in ("val", "ood_test")]
        for answer in ("yes", "no", "2"):
            samples.write_json(Path(f"{answer}.json"), dict.fromkeys(pd.concat(ids), answer))
        self.run(["yes"])

    def run(self, answers=("no", "2")):
        runs = [("m", answer, Path(f"{answer}.json").absolute()) for answer in answers]
        table = pd.DataFrame(runs, columns=["method", "trial", "predictions"])
        goodhart.import_runs("out", runs=table, data=self.data.path, quiet=True)


class Sync(Command):
    def set_up(self):
        self.run_study()
        shutil.rmtree("out/sighted")
        Path("out/study.yaml").unlink()

    def run(self):
        goodhart.sync("out", quiet=True)


class Export(Command):
    def set_up(self):
        Path("runs.csv").write_text(SCORES)
        goodhart.import_runs("out", runs="runs.csv")
        self.run()
        Path("runs.csv").write_text(SCORES.replace("m,", "other,"))
        goodhart.import_runs("out", runs="runs.csv")

    def run(self):
        goodhart.export("out", "paper.zip")

    def state(self):
        with zipfile.ZipFile("paper.zip") as archive:
            return len(archive.namelist()), archive.read("study.yaml"), study_in("out")

    def assert_finished(self):
        assert not list(Path().glob(".*"))


class Redo(Command):
    def set_up(self):
        self.run_study()

    def run(self):
        self.run_study(overrides={"methods.random_image.ladder": [3]}, redo=["random_image"])

    def assert_finished(self):
        verification = goodhart.verify("out")
        assert verification.problems == []
        assert len(verification.info.history) == 1


class MigrationOfScores(Command):
    release = "format-2-imported"
    study = "scores"

    def set_up(self):
        self.folder = Path(self.release, "studies", self.study)
        unpack(self.release, Path())

    def run(self):
        goodhart.sync(self.folder, quiet=True)

    def state(self):
        return study_in(self.folder)

    def assert_finished(self):
        verification = goodhart.verify(self.folder)
        assert verification.problems == []
        assert not (self.folder / "progress.json").exists()


class Upgrade(MigrationOfScores):
    """The migration alone, of a study that is too large to sync many times."""

    study = "predictions"

    def run(self):
        StoredStudy.open(self.folder).upgraded()

    def state(self):
        stored = StoredStudy.open(self.folder)
        assert list(damaged_files(stored, with_weights=True)) == []
        record = stored.record(with_linked=False)
        return record.candidates.to_json(), record.attachments.names, record.info, record.progress

    def assert_finished(self):
        assert StoredStudy.open(self.folder).conversion is None
        for leftover in ("progress.json", "study.spare.json", "upgrading"):
            assert not (self.folder / leftover).exists()


class UpgradeOfFormat1(Upgrade):
    release = "format-1"
    study = "frozen"


class UpgradeOfFormat2(UpgradeOfFormat1):
    release = "format-2"


COMMANDS = [
    Prepare,
    FirstImport,
    SecondImport,
    SecondImportOfPredictions,
    Sync,
    Export,
    Redo,
    MigrationOfScores,
    Upgrade,
    UpgradeOfFormat1,
    UpgradeOfFormat2,
]


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", COMMANDS)
def test_a_command_leaves_the_old_state_or_the_new(kind, small_data, tmp_path, monkeypatch):
    InProcess(monkeypatch)
    folder = tmp_path / "work"
    folder.mkdir()
    monkeypatch.chdir(folder)
    command = kind(small_data)
    old = command.state()
    shutil.copytree(folder, tmp_path / "before")

    def start_over():
        shutil.rmtree(folder)
        shutil.copytree(tmp_path / "before", folder)
        os.chdir(folder)

    rng = random.Random(f"{kind.__name__} {os.environ.get('SWEEP_SEED', 0)}")
    for fault in ("kill", "full disk"):
        start_over()
        with Disk(folder, fault).in_use() as disk:
            command.run()
        new = command.state()
        assert new != old or isinstance(command, MigrationOfScores)
        print(f"{kind.__name__}, {fault}: {disk.changes} writes")

        for write in sorted(rng.sample(range(disk.changes), min(WRITES_TRIED, disk.changes))):
            start_over()
            has_ended = False
            with (
                Disk(folder, fault, write).in_use(),
                suppress(OSError, goodhart.InputError, goodhart.IncompleteError),
            ):
                command.run()
                has_ended = True  # It needed none of the writes that failed.
            assert command.state() in (old, new), (fault, write)

            if not has_ended:
                command.run()
                command.assert_finished()
            assert command.state() == new, (fault, write)
