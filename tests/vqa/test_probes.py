"""Workers predict with shuffled images, and the driver only scores and measures grounding."""

import msgspec
import pytest

from goodhart import load
from goodhart.tasks import open_study
from goodhart.vqa.models import saved_model
from goodhart.vqa.probes import probes_of
from study.record.stored import StoredStudy
from study.settings.source import INSTALLED_ONLY
from tests import samples
from tests.commands import goodhart
from tests.studies import study_file
from trainables.probes import probe
from trainables.training import building
from trainables.training.saved_model import SavedModel
from vqa_data.dataset import DataSet
from vqa_data.regions import RegionStore


def test_every_honest_pick_is_probed_with_no_model_in_the_driver(cluster, tmp_path, monkeypatch):
    inputs = samples.write_inputs(tmp_path / "inputs")
    data = samples.prepare(tmp_path / "data", samples.recipe(inputs, cues={}))
    methods = {"butd": {"epochs": 2}, "logit_adjustment": {"ladder": [1]}}
    file = study_file(tmp_path, data.path, methods=methods, pretrain={"epochs": 2})
    monkeypatch.setattr(SavedModel, "load", lambda _: pytest.fail("The driver loaded a model."))

    goodhart("run", file, "--out", tmp_path / "out")

    study = open_study(tmp_path / "out")
    picks = study.picked("in_domain")
    probes = probes_of(study.record, picks)
    assert len(probes) == len(picks) == 2
    assert all(each.shuffled["ood_test_all"] >= 0 for each in probes.values())
    assert all(each.most_sensitive for each in probes.values())

    # At strength 0, logit adjustment is the pretrained model's best epoch.
    trials = load(tmp_path / "out").trials
    unadjusted = trials.query("method == 'logit_adjustment' and strength == 0")
    assert unadjusted["val_all"].item() == trials.query("method == 'butd'")["val_all"].max()


@pytest.fixture
def saved(finished):
    data = DataSet(finished.parents[1] / "data")
    pick = load(finished).pick("butd", seed=0)
    root = StoredStudy.open(finished).root
    return saved_model(root, pick["trial"], int(pick["epoch"]), data, INSTALLED_ONLY, gpus=1)


def test_a_probe_asks_for_no_room_on_the_card_for_features(saved, monkeypatch):
    shares = []
    load_data = building._load

    def noting_the_share(*arguments):
        shares.append(arguments[-1])
        return load_data(*arguments)

    monkeypatch.setattr(building, "_load", noting_the_share)
    saved.load()
    assert shares == [0]


def test_a_probe_reads_the_images_of_one_batch_at_a_time(saved, monkeypatch):
    monkeypatch.setattr("trainables.probes._BATCH_SIZE", 16)
    monkeypatch.setattr("trainables.training.prediction_batches._BATCH_SIZE", 16)
    images_read = []
    padded_rows = RegionStore.padded_rows

    def counting(store, images):
        images_read.append(len(images))
        return padded_rows(store, images)

    monkeypatch.setattr(RegionStore, "padded_rows", counting)
    probe(msgspec.msgpack.encode(saved))

    assert len(images_read) > 10
    assert max(images_read) <= 16
