"""Studies and data sets in a real S3 server."""

import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import goodhart as api
from dashboard.library import Library
from study.errors import InputError, InputWarning
from study.places import bucket
from study.places.address import place_at
from study.places.copies import local_copy
from study.record.folder import StudyFolder
from tests import samples
from tests.commands import goodhart
from tests.functions.kit import NOISY, OwnStudy
from tests.studies import InProcess, study_file, trials
from tests.study.record.test_lease import (
    assert_a_paused_writer_is_replaced_and_writes_no_more,
    assert_exactly_one_of_two_goes_on,
)

pytestmark = pytest.mark.xdist_group("bucket")


@pytest.fixture
def here(monkeypatch):
    return InProcess(monkeypatch)


@pytest.fixture
def own(here, home, tmp_path):
    return OwnStudy(tmp_path / "code", out=f"{home}/mine")


def test_a_vqa_study_gives_in_a_bucket_what_it_gives_in_a_folder(
    server, here, home, tmp_path, monkeypatch
):
    sealed = home.replace("shared", "sealed")
    inputs = samples.write_inputs(tmp_path / "inputs", images=40)
    files = [f"--{name}={inputs}/{name}.json" for name in ("questions", "annotations")]
    files.append(f"--objects={inputs}/instances.json")
    goodhart("prepare", "data", *files)
    goodhart("prepare", f"{home}/data", "--sealed", f"{sealed}/data", *files)
    methods = {"butd": {"epochs": 2}, "random_image": {"ladder": [2], "epochs": 1}}
    file = study_file(tmp_path, "data", methods=methods, pretrain={"epochs": 2})
    goodhart("run", file, "--out", "local")

    monkeypatch.setenv("GOODHART_CACHE", str(tmp_path / "another machine"))
    monkeypatch.setenv("GOODHART_SIGHTED", f"{sealed}/sighted")
    out = f"{home}/studies/mine"
    places = "--data", f"{home}/data", "--sealed", f"{sealed}/data"
    goodhart("run", file, "--out", out, *places)
    monkeypatch.delenv("GOODHART_SIGHTED")

    assert trials(out) == trials("local")
    assert api.load(out).gaps.equals(api.load("local").gaps)
    assert "every val and test score again" in goodhart("verify", out, *places[2:]).out
    assert len(api.load(out).model("butd").answers("val")) > 0
    assert "studies/mine" in goodhart("status", home).out
    assert list(Library(place_at(home)).open_all()[0]) == ["studies/mine"]
    goodhart("export", out, "paper.zip")
    goodhart("inspect", f"{home}/data", *places[2:])
    assert not list(Path().glob("s3*"))

    in_reach = server.names("shared", home.rpartition("/")[2])
    assert not [name for name in in_reach if "/sealed/" in name or "/sighted/" in name]
    assert len([name for name in in_reach if "/saved/" in name]) == len(
        list(Path("local").glob("*/*/saved/*"))
    )
    for name, value in server.keys_of("worker").items():
        monkeypatch.setenv(name, value)
    with pytest.warns(InputWarning, match="without its test scores"):
        assert api.load(out).trials["ood_test_all"].isna().all()
    assert "is refused to these keys" in goodhart("sync", out, code=2).err


def test_a_trials_folder_and_its_log_follow_it_to_another_machine(own, here, monkeypatch):
    own.function("""
        done = trial.last_epoch
        assert [path.name for path in trial.folder.glob("*/*")] == ([str(done)] if done else [])
        (trial.folder / "states").mkdir(exist_ok=True)
        for epoch in range(done + 1, 5):
            print("in epoch", epoch, flush=True)
            (trial.folder / f"states/{epoch}").touch()
            (trial.folder / f"states/{epoch - 1}").unlink(missing_ok=True)
            trial.report(epoch, predictions=each(right(epoch)))
        (trial.folder / "model").write_text("final")
    """)

    def stop(name, epoch):
        if epoch == 2:
            raise KeyboardInterrupt

    here.after_epoch = stop
    own.run(code=130)
    monkeypatch.setenv("GOODHART_CACHE", str(own.folder / "another machine"))
    goodhart("run", f"{own.out}/study.yaml", "--out", own.out)

    assert own.column("val_all") == [5, 10, 15, 20]
    folder = place_at(own.out) / "trials/erm-s0-000"
    assert (folder / "files/model").read_bytes() == b"final"
    assert (folder / "output.log").read_bytes().count(b"in epoch") == 4


def test_a_server_that_is_away_costs_no_epoch(server, own, here, monkeypatch):
    monkeypatch.setattr(bucket, "_USUAL_PATIENCE", 0.1)
    monkeypatch.setattr(bucket, "_patience", 0.1)
    own.function(NOISY)
    reported = []

    def go_away(name, epoch):
        reported.append(epoch)
        if epoch == 2:
            server.relay.close()
            threading.Timer(1.5, server.relay.open).start()

    here.after_epoch = go_away
    own.run()

    assert reported == own.column("epoch") == [1, 2, 3, 4]
    assert None not in own.column("ood_test_all")


def test_of_many_writers_at_once_exactly_one_makes_a_file(home):
    store = StudyFolder(home).store
    with ThreadPoolExecutor(8) as pool:
        made = list(pool.map(lambda n: store.put_if_absent("claim", bytes([n])), range(8)))

    assert sum(made) == 1
    assert store.get("claim") == bytes([made.index(True)])


def test_runs_can_be_imported_from_and_into_a_bucket(server, home):
    table = b"method,trial,val_all,ood_test_all\nm,a,60,30\nm,b,50,40\n"
    server.client("admin", "shared").put(f"{home.rpartition('/')[2]}/runs.csv", table)

    goodhart("import", f"{home}/study", "--runs", f"{home}/runs.csv")

    assert api.load(f"{home}/study").gaps["gap"].tolist() == [10]


def test_a_copy_is_fetched_once_and_again_only_where_it_has_changed(server, home, monkeypatch):
    client = server.client("admin", "shared")
    prefix = home.rpartition("/")[2]
    for name in ("a", "b/c", "gone", "sealed/d"):
        client.put(f"{prefix}/{name}", name.encode())
    fetched = []

    def get_part(self, key, start, end, real=bucket.Bucket.get_part):
        fetched.append(key.removeprefix(f"{prefix}/"))
        return real(self, key, start, end)

    monkeypatch.setattr(bucket.Bucket, "get_part", get_part)
    with ThreadPoolExecutor(4) as pool:
        (path,) = set(pool.map(lambda _: local_copy(place_at(home), ["sealed"]), range(4)))
    assert sorted(fetched) == ["a", "b/c", "gone"]

    client.put(f"{prefix}/a", b"new")
    client.delete(f"{prefix}/gone")
    local_copy(place_at(home), ["sealed"])

    assert fetched[3:] == ["a"]
    assert {file.name: file.read_text() for file in path.rglob("*") if file.is_file()} == {
        "a": "new",
        "c": "b/c",
    }


@pytest.mark.parametrize("command", ["report", "status", "stop", "run"])
@pytest.mark.parametrize(
    ("variables", "out", "said"),
    [
        ({"AWS_SECRET_ACCESS_KEY": "zqwrong"}, "s3://shared/x", "is refused to these keys"),
        ({}, "s3://nowhere/x", "The bucket s3://nowhere does not exist"),
        ({"AWS_ACCESS_KEY_ID": ""}, "s3://shared/x", "There are no keys for s3://shared"),
        ({}, "s3://me:zqwrong@shared/x", "Keys belong in the environment"),
    ],
)
def test_a_fault_of_the_keys_or_the_bucket_is_named_without_a_retry(
    server, own, monkeypatch, command, variables, out, said
):
    for name, value in (server.keys_of("admin") | variables).items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(time, "sleep", pytest.fail)
    own.function(NOISY)

    arguments = [own.file, "--out", out] if command == "run" else [out]
    error = goodhart(command, *arguments, code=2).err

    assert said in error
    assert "zqwrong" not in error
    assert not list(Path().glob("s3*"))


@pytest.mark.parametrize("address", ["gs://bucket/x", "az://container/x"])
def test_other_clouds_are_not_asked_for_an_identity(address, monkeypatch):
    monkeypatch.setattr(bucket, "_client", pytest.fail)

    with pytest.raises(InputError, match="There are no keys"):
        api.load(address)


def test_what_must_be_local_refuses_an_address(finished, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    assert "takes a local path" in goodhart("export", finished, "s3://b/x.zip", code=2).err
    assert os.listdir() == []  # noqa: PTH208


def test_of_two_writers_exactly_one_goes_on(home):
    assert_exactly_one_of_two_goes_on(home)


def test_a_paused_writer_is_replaced_and_writes_no_more(home):
    assert_a_paused_writer_is_replaced_and_writes_no_more(home)
