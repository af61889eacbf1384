import gzip
import json
import shutil
import zipfile
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from study.errors import InputError
from tests.commands import goodhart
from tests.samples import recipe, tiny_data, write_json
from vqa_data.dataset import DataSet
from vqa_data.inspection import inspect
from vqa_data.prepare import scenes, splits
from vqa_data.prepare.pipeline import prepare
from vqa_data.prepare.recipe import QuestionFiles
from vqa_data.sealed import SealedAnswers


def arguments(inputs, **changes):
    usual = {
        "questions": inputs / "questions.json",
        "annotations": inputs / "annotations.json",
        "objects": inputs / "instances.json",
        "shift": 1,
    }
    return [
        f"--{name.replace('_', '-')}={value}"
        for name, value in (usual | changes).items()
        if value is not None
    ]


groups = st.lists(
    st.tuples(st.sampled_from("abcd"), st.sampled_from("uvwxyz")), min_size=1, max_size=200
)


@given(groups, st.integers(0, 99))
def test_full_shift_keeps_each_group_on_one_side(pairs, seed):
    tested = splits.choose_test(*zip(*pairs, strict=True), 1, np.random.default_rng(seed))
    assert len(set(zip(pairs, tested.tolist(), strict=True))) == len(set(pairs))


@given(st.integers(10, 300), st.integers(0, 99))
def test_holding_out_loses_and_repeats_nothing(count, seed):
    parts = splits.hold_out(range(count), None, np.random.default_rng(seed))
    assert sorted(item for part in parts.values() for item in part) == list(range(count))
    assert len(parts["val"]) == len(parts["id_test"]) == count // 10


@pytest.mark.parametrize("confounder", ["question_type", "keyword", "objects"])
def test_shift_is_graded_and_every_question_lands_once(confounder, inputs, tmp_path):
    questions = {q.id: q for q in scenes.generate(0, 60).questions}
    shared = []
    for shift in (0, 0.7, 1):
        wanted = recipe(inputs, shift=shift, confounder=confounder)
        data = prepare(tmp_path / str(shift), wanted)
        ids = {split: data.questions(split)["id"].tolist() for split in data.manifest.sizes}
        assert Counter(key for part in ids.values() for key in part) == Counter(list(questions))
        values = splits.confounder_values(list(questions.values()), wanted, data.regions, shift)
        group = {
            key: (value, q.answer)
            for (key, q), value in zip(questions.items(), values, strict=True)
        }
        trained = Counter(group[key] for key in ids["train"])
        shared.append((trained & Counter(group[key] for key in ids["ood_test"])).total())
    assert shared[0] > shared[1] > shared[2] == 0


def test_nothing_open_depends_on_the_test_answers(inputs, tmp_path):
    asked, annotations = (
        json.loads((inputs / f"{kind}.json").read_text())[kind]
        for kind in ("questions", "annotations")
    )

    def prepared(name, test_annotations):
        # Bare lists, as VQA-CP has them.
        parts = {
            "q": asked[:240],
            "a": annotations[:240],
            "tq": asked[240:],
            "ta": test_annotations,
        }
        q, a, tq, ta = ([write_json(tmp_path / f"{key}.json", part)] for key, part in parts.items())
        data = prepare(
            tmp_path / name / "data",
            recipe(inputs, main=QuestionFiles(q, a), test=QuestionFiles(tq, ta), shift=None),
        )
        return {
            str(path.relative_to(data.path)): path.read_bytes()
            for path in data.path.rglob("*")
            if path.is_file()
        }

    true = prepared("true", annotations[240:])
    false = prepared(
        "false",
        [
            record | {"answer_type": "odd", "answers": ["zebra"] * 10}
            for record in annotations[240:]
        ],
    )
    assert {name for name in true if true[name] != false[name]} == {
        "sealed/ood_test.parquet",
        "sealed/sealed.json",
    }


def test_float_ids_and_decomposed_accents_give_the_same_data(inputs, tmp_path):
    def fingerprint(name, as_id, word):
        asked = json.loads((inputs / "questions.json").read_text())["questions"]
        asked = [
            q | {"image_id": as_id(q["image_id"]), "question": f"{q['question']} {word}"}
            for q in asked
        ]
        files = QuestionFiles(
            [write_json(tmp_path / f"{name}.json", asked)], [inputs / "annotations.json"]
        )
        return prepare(tmp_path / name, recipe(inputs, main=files)).manifest.fingerprint

    assert fingerprint("clean", int, "caf\u00e9") == fingerprint("exported", float, "cafe\u0301")


def test_compressed_files_and_mac_archives_give_the_same_data(inputs, tmp_path):
    with zipfile.ZipFile(tmp_path / "q.zip", "w") as archive:
        archive.writestr("__MACOSX/q/._questions.json", b"\0\5")
        archive.writestr("q/.DS_Store", b"\0")
        archive.writestr(
            "q/questions.json", b"\xef\xbb\xbf" + (inputs / "questions.json").read_bytes()
        )
    (tmp_path / "a.json.gz").write_bytes(gzip.compress((inputs / "annotations.json").read_bytes()))
    packed = prepare(
        tmp_path / "packed",
        recipe(inputs, main=QuestionFiles([tmp_path / "q.zip"], [tmp_path / "a.json.gz"])),
    )
    assert (
        packed.manifest.fingerprint
        == prepare(tmp_path / "plain", recipe(inputs)).manifest.fingerprint
    )


def edited(kind, change):
    def edit(inputs, folder):
        document = json.loads((inputs / f"{kind}.json").read_text())
        change(document)
        return {
            "objects" if kind == "instances" else kind: write_json(folder / "edited.json", document)
        }

    return edit


def written(option, name, content):
    def write(inputs, folder):
        (folder / name).write_bytes(content(inputs))
        return {option: folder / name}

    return write


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda inputs, _: {"questions": "nowhere.json"}, "nowhere.json does not exist"),
        (
            lambda inputs, _: {
                "questions": inputs / "annotations.json",
                "annotations": inputs / "questions.json",
            },
            "swapped",
        ),
        (lambda inputs, _: {"annotations": None}, "pass --annotations"),
        (
            lambda inputs, _: {"test_questions": inputs / "questions.json"},
            "cannot go with --test-questions",
        ),
        (lambda inputs, _: {"shift": "nan"}, "from 0 to 1"),
        (lambda inputs, _: {"holdout": 5000}, "--holdout"),
        (lambda inputs, _: {"cues": f"a={inputs / 'instances.json'}"}, "none of the questions"),
        (
            lambda inputs, _: {
                "shift": None,
                "test_questions": inputs / "questions.json",
                "test_annotations": inputs / "annotations.json",
            },
            "also among the training",
        ),
        (edited("annotations", lambda d: d["annotations"].pop(7)), "for question 2001"),
        (edited("annotations", lambda d: d["annotations"][7].update(image_id=9)), "question 2001"),
        (
            edited("questions", lambda d: d["questions"].append(d["questions"][0])),
            "1000 appears twice",
        ),
        (edited("questions", lambda d: d["questions"][3].pop("question")), "record 4"),
        (edited("instances", lambda d: d["images"].pop(4)), "no regions for image 5"),
        (
            written(
                "questions",
                "cut.json",
                lambda inputs: (inputs / "questions.json").read_bytes()[:900],
            ),
            "cut.json is not complete",
        ),
        (
            written(
                "questions",
                "cut.json.gz",
                lambda inputs: gzip.compress((inputs / "questions.json").read_bytes())[:900],
            ),
            "cut short",
        ),
        (
            written("questions", "deep.json", lambda _: b"[" * 100_000 + b"]" * 100_000),
            "nested too deeply",
        ),
    ],
)
def test_bad_input_is_named_and_leaves_nothing(spoil, message, inputs, tmp_path):
    refused = goodhart(
        "prepare", tmp_path / "out/data", *arguments(inputs, **spoil(inputs, tmp_path)), code=2
    )
    assert message in refused.err
    assert not list(tmp_path.glob("out/*"))


def test_a_file_past_the_size_limit_is_refused_unread(inputs, tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(3 << 30)
    assert (
        "limit of 2,048 MiB"
        in goodhart(
            "prepare",
            tmp_path / "out",
            *arguments(inputs, questions=tmp_path / "huge.json"),
            code=2,
        ).err
    )


def test_an_existing_folder_is_never_overwritten(inputs, data):
    assert "already exists" in goodhart("prepare", data.path, *arguments(inputs), code=2).err
    data.verify()


def test_wrong_or_altered_sealed_answers_cannot_be_used(data, tmp_path):
    other = tiny_data(tmp_path, sealed=tmp_path / "vault")
    assert not (other.path / "sealed").exists()
    assert len(SealedAnswers(other, tmp_path / "vault").labels) == 2
    with pytest.raises(InputError, match="another data set"):
        SealedAnswers(data, tmp_path / "vault")
    shutil.copy(tmp_path / "vault/id_test.parquet", tmp_path / "vault/ood_test.parquet")
    with pytest.raises(InputError, match="changed since it was sealed"):
        SealedAnswers(other, tmp_path / "vault")
    with pytest.raises(PermissionError):
        data.labels("ood_test")


def test_a_newer_format_asks_for_an_upgrade(tmp_path):
    write_json(tmp_path / "dataset.json", {"format": 99})
    with pytest.raises(InputError, match="Upgrade"):
        DataSet(tmp_path)


def test_data_sets_share_a_store_and_move_together(inputs, tmp_path):
    first = prepare(tmp_path / "here/first", recipe(inputs))
    prepare(tmp_path / "here/second", recipe(inputs, objects=(), features=[first.path], shift=0))
    (tmp_path / "here").rename(tmp_path / "there")
    second = DataSet(tmp_path / "there/second")
    second.verify()
    assert second.regions.path == tmp_path / "there/first/regions"
    assert not list(second.path.rglob("*.f16"))


def test_scenes_follow_their_seed_and_their_cues_are_true():
    first, again, other = (scenes.generate(seed, 20) for seed in (1, 1, 2))
    assert first.questions == again.questions != other.questions
    counted = [q for q in first.questions if q.answer_type == "number"]
    assert counted and all(first.cues[q.id].sum() == int(q.answer) for q in counted)
    assert {len(q.answers) for q in first.questions} == {10}


def test_inspect_measures_the_shift_and_warns(inputs, tmp_path):
    table = tmp_path / "again.csv"
    table.write_text(
        "question,answer,image\n"
        + "".join(f"{q.text},x,{q.image}\n" for q in scenes.generate(0, 60).questions)
    )
    goodhart("prepare", tmp_path / "data", *arguments(inputs, extra_test=f"again={table}"))
    found = goodhart("inspect", tmp_path / "data", "--format", "json").json
    assert {row["distance"] for row in found["shift"]} == {1}
    assert {row["split"]: row["ceiling"] for row in found["splits"]}["again"] == 0
    assert (
        f"{found['splits'][0]['questions']} questions of again are also in train"
        in found["warnings"][0]
    )
    assert "Shift by question type" in goodhart("inspect", tmp_path / "data").out
    assert inspect(DataSet(tmp_path / "data"), None).shift.empty


@pytest.mark.slow
def test_the_real_sample(real_sample):
    # The split that the documented results were measured on.
    assert real_sample.manifest.sizes == {
        "train": 29_680,
        "val": 3709,
        "id_test": 3709,
        "ood_test": 22_902,
    }
    assert (real_sample.regions.counts == 0).sum() == 317
    assert real_sample.regions.counts.max() == 36
    assert len(real_sample.labels("train").cues("explanations")) > 300
