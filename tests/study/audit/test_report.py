import csv
import json
import re
import shutil
import subprocess
from dataclasses import asdict, replace
from html.parser import HTMLParser

import msgspec
import pandas as pd
import pytest
from markdown_it import MarkdownIt

from study.audit.checklist import CHECKS
from study.audit.claims import Claim, claims_of, verdict_on
from study.audit.picks import OFF
from study.audit.study import Study
from study.cli.outcome import show_outcome
from study.errors import InputError
from study.probes.measuring import run_probes
from study.probes.wanted import to_probe
from study.report.building import build_report, layout_sections
from study.report.document import Document, Note, Section, Table
from study.report.formats.data import to_csv, to_json
from study.report.formats.latex import escape, to_latex
from study.report.formats.markdown import to_markdown
from study.report.published import published
from study.report.sections.across import comparison_table
from study.report.sections.gains import gain_table
from study.store.folder import StudyFolder
from study.store.manifest import Manifest
from study.store.sighted import Probe
from tests import needs
from tests.commands import goodhart
from tests.studies import HOSTILE, trials
from vqa_data.dataset import DataSet
from vqa_data.sealed import SealedAnswers


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self.links = [], set(), []
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name in ("src", "href", "xlink:href")]

    def handle_data(self, data):
        self.texts.add(data)


@pytest.fixture(scope="module")
def document(finished):
    return build_report(Study.open(finished))


@pytest.fixture(scope="module")
def as_text(finished):
    return goodhart("report", finished).out


def altered(finished, folder, change):
    shutil.copytree(finished, folder / "copy")
    copy = StudyFolder(folder / "copy")
    manifest = msgspec.to_builtins(copy.manifest())
    change(manifest)
    copy.write_manifest(msgspec.convert(manifest, Manifest))
    return folder / "copy"


def test_picks_are_rows_of_trials(finished, report):
    rows = trials(finished)
    for pick in report["picks"]:
        own = [
            row for row in rows if (row["method"], row["seed"]) == (pick["method"], pick["seed"])
        ]
        assert {key: value for key, value in pick.items() if key not in ("rule", "marks")} in own
        assert (OFF in pick["marks"]) == (pick["strength"] == 0)
        if score := {"in_domain": "val_all", "oracle": "ood_test_all"}.get(pick["rule"]):
            assert pick[score] == max(row[score] for row in own)
    assert len(report["picks"]) == 6 * 2 * 7


def test_every_check_is_made_where_it_applies_and_else_says_why(finished, report):
    final = [
        asdict(check)
        for claim in claims_of(Study.open(finished), "published")
        for check in claim.checks
    ]
    on_test_set = {
        check.check: check for check in Claim(Study.open(finished), HOSTILE[0], "oracle").checks
    }
    checks = [*final, *report["checks"], *map(asdict, on_test_set.values())]
    assert {check["check"] for check in checks if check["figures"]} == CHECKS.keys()
    for check in report["checks"]:
        assert check["sentence"].startswith(("Not made: ", "Does not apply: ")) != bool(
            check["figures"]
        )
    found = {check["check"]: check for check in report["checks"] if check["method"] == HOSTILE[0]}
    gains = [
        row["Difference"]["value"]
        for row in report["tables"]["gains"]["rows"]
        if row["Method"] == HOSTILE[0]
    ]
    assert [found["answer_types"]["figures"]["all"]] == pytest.approx(gains)
    assert (found["equal_tuning"]["verdict"], found["cue_controls"]["verdict"]) == (
        "not made",
        "does not apply",
    )
    assert on_test_set["zero_rung"].verdict == "passed"
    found = {check["check"]: check["verdict"] for check in final if check["method"] == HOSTILE[0]}
    assert {found[name] for name in ("answer_types", "shuffled_images")} == {"warning"}


def test_the_checks_of_a_test_set_pick_start_from_the_baselines_honest_pick(finished, report):
    scores = pd.DataFrame(report["picks"]).groupby(["method", "rule"])["ood_test_all"].mean()
    claim = Claim(Study.open(finished), HOSTILE[0], "oracle")
    figures = {check.check: check.figures for check in claim.checks}["answer_types"]
    assert scores["butd", "oracle"] > scores["butd", "in_domain"] + 1
    assert figures["all"] == pytest.approx(
        claim.picks["ood_test_all"].mean() - scores["butd", "in_domain"]
    )


@pytest.mark.parametrize("rule", ["in_domain", "last_epoch"])
def test_a_pick_is_compared_with_the_baselines_under_the_same_rule(rule, finished, report):
    if rule != "in_domain":  # Which is the default.
        report = goodhart("report", finished, "--check", rule, "--format", "json").json
    scores = (
        pd.DataFrame(report["picks"])
        .query("rule == @rule")
        .groupby("method")["ood_test_all"]
        .mean()
    )
    assert {own["method"]: own["gain"] for own in report["verdicts"]} == pytest.approx(
        {method: scores[method] - scores["butd"] for method in (*HOSTILE, "zero_out")}, abs=1e-4
    )
    assert {own["rule"] for own in report["test_set_verdicts"]} == {"oracle"}


def test_one_verdict_alone_is_as_in_the_report(finished, report):
    assert asdict(verdict_on(Study.open(finished), HOSTILE[0])) == report["verdicts"][0]


def test_a_control_with_wrong_cues_is_not_among_the_methods_tested(finished):
    assert Study.open(finished).tested_methods == [HOSTILE[0], HOSTILE[1], "zero_out"]


def test_a_pick_whose_own_epoch_was_not_probed_does_not_pass(finished, tmp_path):
    copy = altered(finished, tmp_path, lambda manifest: None)
    pick = Study.open(copy).picked("published", HOSTILE[0]).iloc[0]
    (probe,) = copy.glob(f"sighted/probes/{pick['trial']}-epoch-{pick['epoch']:03d}.json")
    probe.rename(probe.with_name(f"{pick['trial']}-epoch-001.json"))
    checks = {
        check.check: check for check in Claim(Study.open(copy), HOSTILE[0], "published").checks
    }
    assert (
        checks["shuffled_images"].verdict == "not made"
        and "goodhart sync" in checks["shuffled_images"].sentence
    )


def test_an_earlier_probe_of_a_sample_is_made_again_on_the_whole_test_set(
    finished, tmp_path, monkeypatch
):
    copy = altered(finished, tmp_path, lambda manifest: None)
    study = Study.open(copy)
    trial, epoch = study.picked("in_domain", "butd").iloc[0][["trial", "epoch"]]
    assert to_probe(study) == []
    study.records.sighted.write_probe(trial, epoch, Probe({}, {}, shuffled_images={"all": 16}))
    monkeypatch.setattr("study.store.records._EARLIER_SAMPLE", 100)
    checks = {check.check: check.verdict for check in Claim(study, "zero_out").checks}
    assert checks["shuffled_images"] == "not made" and to_probe(study) == [(trial, epoch)]


def test_a_retraining_that_was_asked_for_and_is_missing_does_not_pass(finished, tmp_path):
    copy = shutil.copytree(finished, tmp_path / "copy", ignore=shutil.ignore_patterns("retrained"))
    assert Claim(Study.open(copy), "zero_out").checks[-1].verdict == "not made"


def test_the_terminal_gives_the_verdicts_and_gaps_and_fits_80_columns(
    finished, report, as_text, capsys
):
    show_outcome(finished)
    outcome, full = capsys.readouterr().out, as_text
    for text, with_verdicts in (
        (outcome, outcome),
        (full, full.partition("Honest pick, test-set pick")[0]),
    ):
        assert (
            max(
                len(line)
                for line in text.splitlines()
                if str(finished.parents[2].parent) not in line
            )
            <= 80
        )
        said = " ".join(with_verdicts.split())
        assert all(
            f"{own['verdict'].capitalize()}: {own['sentence']}" in said
            for own in report["verdicts"]
        )
        assert all(
            f"test set, {own['verdict']}: {own['sentence']}" in said
            for own in report["test_set_verdicts"]
        )
        assert len(report["verdicts"]) == 4 and not re.search(r"-0\.0\b|\b0\.000\b", text)
        assert all(row["Gap"]["text"] in text for row in report["tables"]["headline"]["rows"][::2])


def test_a_blind_outcome_has_no_sealed_score(finished, report, capsys):
    show_outcome(finished, blind=True)
    text, rows = capsys.readouterr().out, report["tables"]["headline"]["rows"]
    pick = report["picks"][0]
    probed = [
        Study.open(finished, blind=blind).records.shuffled_scores(pick["trial"], pick["epoch"])
        for blind in (0, 1)
    ]
    assert probed[0] and not probed[1]
    assert "hidden" in text and "against butd" not in text and "Validation" in text
    assert not [
        row for row in rows for name in row if "_test" in name and row[name]["text"] in text
    ]


def test_one_table_for_a_paper(finished, report, document):
    latex = goodhart(
        "report", finished, "--table", "headline", "--spread", "sd", "--format", "latex"
    ).out
    first, second = report["tables"]["headline"]["rows"][0]["Gap"]["points"]
    assert (
        latex.count("begin{tabular}") == 1
        and "documentclass" not in latex
        and "standard deviation" in latex
    )
    assert escape(f"{(first + second) / 2:+.1f} ± {abs(first - second) / 2**0.5:.1f}") in latex
    assert list(json.loads(to_json(document.only("given")))["tables"]) == ["given"]
    assert to_csv(document.only("given")).startswith("Method,Seeds,Trials")
    with pytest.raises(InputError, match="headline"):
        document.only("headlin")


def test_a_control_is_not_shown_beside_the_methods_published_scores(finished):
    table = comparison_table(
        {"study": Study.open(finished)}, ["butd", *HOSTILE[1:]], "in_domain", True
    )
    assert [row[0] for row in table.rows if row[1] != "study"] == ["butd", HOSTILE[1]]


def test_one_methods_row_keeps_the_correction_for_all(finished, report):
    study = Study.open(finished)
    (row,) = gain_table(study, claims_of(study), only="zero_out").text_rows
    reported, verdict = report["tables"]["gains"]["rows"][-1], report["verdicts"][-1]
    assert row[3:5] == [reported[name]["text"] for name in ("Difference, by both", "p, by both")]
    assert reported["p, by both"]["value"] == verdict["corrected_p"] > verdict["p"] / 2


def test_another_test_set_is_audited_alike(finished):
    study, rows = Study.open(finished, "further"), trials(finished)
    for gap in study.gaps.itertuples():
        own = [row for row in rows if (row["method"], row["seed"]) == (gap.method, gap.seed)]
        honest = max(own, key=lambda row: row["val_all"])
        assert gap.gap == pytest.approx(
            max(row["further_all"] for row in own) - honest["further_all"]
        )
    assert study.gaps["gap"].max() > 0
    tables = goodhart("report", finished, "--test", "further", "--format", "json").json["tables"]
    own = {row["Method"]: row["On further"]["value"] for row in tables["transfer"]["rows"][1::2]}
    assert own == pytest.approx(study.gaps.groupby("method")["gap"].mean().to_dict())
    assert "Test-set further" in tables["headline"]["rows"][0]
    shuffled = [
        row["Finding"] for row in tables["checks"]["rows"] if row["Check"] == "shuffled images"
    ]
    assert shuffled and all("with shuffled ones" in finding for finding in shuffled)


def test_rewording_a_heading_leaves_the_keys_alone():
    document = Document(
        "", [Section("", [Table("t", "", "", ["Key"], [["x"]], reworded={"Key": "New words"})])]
    )
    assert json.loads(to_json(document))["tables"]["t"]["rows"] == [{"Key": "x"}]
    assert "New words" in to_markdown(document) and "Key" not in to_markdown(document)


def test_a_probe_scores_the_picks_own_weights_on_the_whole_test_set(
    finished, tmp_path, monkeypatch
):
    """With a shuffle that moves no image, it must find what the records say."""
    copy = shutil.copytree(finished.parents[1], tmp_path / "copy") / "studies/finished"
    picks = Study.open(copy).picked("in_domain", "butd").set_index("seed")
    stored = Study.open(copy).probes(picks)
    for probe in copy.glob("sighted/probes/butd-*"):
        probe.unlink()
    monkeypatch.setattr("study.probes.measuring.np.roll", lambda images, _: images)
    data = DataSet(copy.parents[1] / "data")
    assert run_probes(Study.open(copy), data, SealedAnswers(data), None) == []
    found = Study.open(copy).probes(picks)
    for name in ("ood_test_all", "id_test_other"):
        # The stored study was trained on another processor, whose rounding can turn an answer.
        assert [probe.shuffled[name] for probe in found.values()] == pytest.approx(
            picks[name].tolist(), abs=0.8
        )
    assert stored[0].shuffled["id_test_other"] != pytest.approx(
        picks.at[0, "id_test_other"], abs=0.8
    )
    assert all(
        0 < probe.grounding["attention"].cpig < 100 and probe.most_sensitive
        for probe in found.values()
    )


def test_every_table_gives_its_seeds_and_every_empty_cell_a_reason(document):
    for table in document.tables:
        assert (
            table.prose or table.key == "split_check" or {"Seeds", "Seed"} & set(table.columns)
        ), table.key
        cells = [cell for row in table.text_rows for cell in row]
        assert ("±" in table.caption) >= any("±" in cell for cell in cells)
        assert bool(table.notes) == any(cell.startswith("– (") for cell in cells)
        assert not [cell for cell in cells if re.search(r"\bnan\b", cell)]


def test_labels_stay_text(finished, report, document, as_text):
    assert set(HOSTILE) <= {pick["method"] for pick in report["picks"]}
    assert all(label in as_text for label in HOSTILE)
    rendered = Page(MarkdownIt("commonmark").enable("table").render(to_markdown(document)))
    assert set(HOSTILE) <= rendered.texts and "script" not in rendered.tags
    for text in (to_csv(document), goodhart("trials", finished, "--format", "csv").out):
        cells = {cell for row in csv.reader(text.splitlines()) for cell in row}
        assert {HOSTILE[0], "'=1+1", HOSTILE[2]} <= cells and "=1+1" not in cells


@pytest.mark.slow
def test_the_html_is_one_file_and_figures_are_saved(finished, tmp_path):
    page = Page(goodhart("report", finished, "--format", "html", "--figures", tmp_path).out)
    assert set(HOSTILE) <= page.texts and "script" not in page.tags
    assert all(link.startswith("#") for link in page.links)
    for suffix, magic in (("svg", b"<svg"), ("png", b"\x89PNG"), ("pdf", b"%PDF")):
        assert [path.read_bytes()[:4] for path in tmp_path.glob(f"*.{suffix}")] == [
            magic
        ] * page.tags.count("svg")
    assert page.tags.count("svg") >= 9


@pytest.mark.slow
def test_the_latex_compiles(document, tmp_path):
    odd = [
        [label, "x"]
        for label in (r"\input{x} % $ # ~ ^ {", "[1pt] *", "λ=5 é 日本 Ж 😀", '"a" <b> |c| `d`')
    ]
    document = replace(
        document,
        sections=[*document.sections, Section("Odd", [Table("odd", "Odd", "", ["a", "b"], odd)])],
    )
    (tmp_path / "report.tex").write_text(to_latex(document))
    compiled = subprocess.run(
        [needs.program("pdflatex"), "-halt-on-error", "-no-shell-escape", "report"],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stdin=subprocess.DEVNULL,
    )
    assert compiled.returncode == 0, compiled.stdout[-2000:]


@pytest.mark.parametrize(
    ("layout", "questions", "key"),
    [
        ("teney-2020", "all", "teney_table_2"),
        ("teney-2020", "other", "teney_table_3"),
        ("shrestha-2020", "all", "shrestha_table_1"),
    ],
)
def test_published_figures_stand_beside_ours_only_on_vqa_cp(
    layout, questions, key, finished, report, tmp_path
):
    def as_vqa_cp(manifest):
        manifest["settings"] |= {"layout": layout, "questions": questions}
        manifest["data"]["shift"] = None
        manifest["data"]["sizes"] |= {
            "train": 422_183,
            "val": 8000,
            "id_test": 8000,
            "ood_test": 219_928,
        }

    sections = layout_sections(Study.open(altered(finished, tmp_path, as_vqa_cp)), [])
    rows = json.loads(to_json(Document("", sections)))["tables"][key]["rows"]
    assert "butd" in [row["Method"] for row in rows if not row["Seeds"].startswith("n=")]
    assert not [
        row for row in report["tables"]["shrestha_table_1"]["rows"] if row["Seeds"] == "published"
    ]
    assert "published_oracle" in [row["Rule"] for row in rows]


@pytest.mark.parametrize(
    ("off", "said"), [(0.9, "1 of 1 entries are within"), (-1.1, "0 of 1 entries are within")]
)
def test_a_line_says_which_figures_are_within_a_point_of_the_papers(
    off, said, finished, monkeypatch
):
    study = Study.open(finished)
    ours = study.picked("published_oracle", "butd")["ood_test_all"].mean()
    assert "within a point" not in to_markdown(Document("", layout_sections(study, [])))
    monkeypatch.setattr(type(study.manifest.data), "is_vqa_cp", True)
    for table in published().values():
        for key in list(table):
            monkeypatch.delitem(table, key)
    monkeypatch.setitem(published()["shrestha_1"], "butd", [0, ours - off, 0, 0])
    (line,) = [
        block.text
        for block in layout_sections(study, [])[0].blocks
        if isinstance(block, Note) and said in block.text
    ]
    assert f"butd ({off:+.1f})" in line


def test_the_leaderboard_ranks_the_honest_picks_and_sums_up_the_checks(finished, report, tmp_path):
    copy = altered(
        finished, tmp_path, lambda manifest: manifest["settings"].update(layout="leaderboard")
    )
    tables = goodhart("report", copy, "--format", "json").json["tables"]
    rows = {row["Method"]: row for row in tables["leaderboard"]["rows"]}
    honest = [row["Honest ood_test other"]["value"] for row in rows.values()]
    assert honest == sorted(honest, reverse=True) and len(honest) == 7
    constants = {
        row["Questions"]: row["Best constant"]["value"] for row in tables["split_check"]["rows"]
    }
    assert (
        rows.pop("the best constant answer")["Honest ood_test other"]["value"] == constants["other"]
    )
    for verdict in report["verdicts"]:
        assert rows[verdict["method"]]["Verdict"] == verdict["verdict"]
    for row in rows.values():
        for rule, name in (
            ("in_domain", "Honest"),
            ("published", "Published"),
            ("oracle", "Test-set"),
        ):
            picks = [
                pick
                for pick in report["picks"]
                if (pick["method"], pick["rule"]) == (row["Method"], rule)
            ]
            assert row[f"{name} ood_test other"]["points"] == [
                pick["ood_test_other"] for pick in picks
            ]
    summed = next(row for row in tables["verdicts"]["rows"] if row["Method"] == HOSTILE[0])
    assert (
        summed["Verdict"] == report["verdicts"][0]["verdict"]
        and "equal tuning" not in summed["Passed"]
    )
    assert (
        "equal tuning"
        in next(row for row in tables["verdicts"]["rows"] if row["Method"] == "zero_out")["Passed"]
    )


def test_reading_a_study_imports_no_code_that_it_names(finished, tmp_path, monkeypatch):
    (tmp_path / "trap.py").write_text("open('sprung', 'w')")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)

    def name_the_trap(manifest):
        manifest["methods"]["zero_out"]["name"] = manifest["settings"]["methods"]["zero_out"][
            "method"
        ] = "trap:Trap"

    copy = altered(finished, tmp_path, name_the_trap)
    shutil.rmtree(copy / "retrained")
    for probe in copy.glob("sighted/probes/zero_out*"):
        probe.unlink()
    goodhart("report", copy)
    # The trials were trained by another method, which sync reports once it has done what it can.
    assert (
        "imports your own code"
        in goodhart("sync", copy, "--data", finished.parents[1] / "data", code=2).err
    )
    assert not (tmp_path / "sprung").exists()
