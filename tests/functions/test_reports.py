"""What a function may report, and what it is told about a mistake."""

import pytest

import goodhart as api
from tests.commands import goodhart
from tests.functions.kit import FIRST_LINE


def on_val(values):
    return f"trial.report(1, predictions=each({values}))"


@pytest.mark.parametrize(
    "values",
    [
        "right(15)",
        "right(15).tolist()",
        "right(15) > 0",
        "right(15).astype('float32')[:, None]",
        "__import__('torch').tensor(right(15))",
        "pd.Series(right(15)).sample(frac=1, random_state=0)",
        "dict(reversed(list(enumerate(right(15)))))",
        "{str(key): str(label) for key, label in enumerate(right(15))}",
        "dict(zip(*__import__('torch').tensor(np.array([range(20), right(15)]))))",
    ],
)
def test_predictions_come_in_any_usual_form(own, values):
    own.function(f"trial.report(1, predictions=each({values}, test=3))")

    own.run()

    assert own.column("val_all") == [75]
    assert own.column("ood_test_all") == [15]


@pytest.mark.parametrize(
    ("body", "said"),
    [
        (on_val("dict(enumerate(right(5), start=1))"), "val has no example with the id 20"),
        (on_val("dict(enumerate(right(5)[:16]))"), "4 of the 20 examples of val were not reported"),
        (on_val("right(5)[:16]"), "val has 20 examples, and 16 were reported"),
        (on_val("np.ones((20, 2))"), "and not its logits"),
        (on_val("np.linspace(-1, 1, 20)"), "and not its logits"),
        (on_val("np.full(20, np.nan)"), "is NaN"),
        (on_val("0.9"), "For one number a split, report scores="),
        ("trial.report(1, predictions={'val': right(5)})", "lacks id_test, ood_test"),
        ("trial.report(1, predictions=each(right(5)) | {'ood': []})", "There is no split 'ood'"),
        ("trial.report(1, scores={'val': np.nan, 'ood_test': 1})", "on val is NaN"),
        ("trial.report(1, outcomes=each(np.full(20, np.inf)))", "on val is infinite"),
        ("trial.report(1, loss=0.3)", "Give one of predictions=, outcomes= and scores="),
        ("trial.report(0.5, predictions=each(right(5)))", "The epoch should be a whole number"),
        ("trial.report(1, predictions=each(right(5)), note='x')", "note= should be a number"),
    ],
)
def test_a_mistake_is_caught_at_the_first_report_with_its_line(own, body, said):
    own.function(body)

    error = own.failure()

    assert said in error
    assert f"{own.source.name}:{FIRST_LINE}" in error


def test_a_function_that_never_reports_is_named(own):
    own.function("pass")

    error = own.failure()

    assert f"({own.source.name}:{FIRST_LINE - 1}) returned without calling trial.report" in error


def test_a_later_report_of_another_kind_is_refused(own):
    own.function("""
        trial.report(1, predictions=each(right(5)))
        trial.report(2, scores={"val": 1, "ood_test": 1})
    """)

    error = own.failure()

    assert f"{own.source.name}:{FIRST_LINE + 1} is refused: it gives scores" in error
    assert own.column("val_all") == [25]


def test_words_are_labels_too(own):
    own.relabel(lambda table: table.assign(label=table["label"].map({0: "cat", 1: "dog"})))
    own.function("""
        words = np.array(["cat", "dog"])
        trial.report(1, predictions={name: words[own] for name, own in each(right(4)).items()})
    """)

    own.run()

    assert own.column("val_all") == [20]
    table = api.load(own.out).predictions("erm", split="val")
    assert table["prediction"].tolist()[2:6] == ["cat", "dog", "dog", "cat"]


def test_the_metric_may_be_the_worst_group(own):
    own.relabel(
        lambda table: table.assign(group=(table["id"] < 16).map({True: "many", False: "few"}))
    )
    own.settings(metric={"ood_test": "worst_group"})
    own.function("trial.report(1, predictions=each(right(17), test=17))")

    own.run()

    assert own.column("val_all") == [85]
    assert own.column("ood_test_all") == [25]


def test_outcomes_need_no_labels_and_the_report_does_not_vouch_for_them(own):
    own.settings(labels=None)
    own.function("""
        outcomes = {"val": {"a": 1, "b": 0, "c": 1, "d": 1}, "ood_test": np.array([0.5, 0])}
        trial.report(1, outcomes=outcomes, loss=0.3, norm=np.float32(2))
    """)

    own.run()

    assert own.column("val_all") == [75]
    assert own.column("ood_test_all") == [25]
    assert (own.column("loss"), own.column("logged/norm")) == ([0.3], [2])
    assert "cannot vouch" in " ".join(goodhart("report", own.out, "--full").out.split())


def test_the_report_of_scored_predictions_has_no_such_doubt(own):
    own.function(on_val("right(5)"))

    own.run()

    assert "vouch" not in goodhart("report", own.out, "--full").out


def test_where_lower_is_better_the_search_and_both_picks_go_down(own):
    space = {"x": {"low": 0, "high": 1}}
    own.settings(
        labels=None,
        lower_is_better=["val", "ood_test"],
        methods={"erm": {"space": space, "trials": 25}},
    )
    own.function("""
        x = trial.params["x"]
        trial.report(1, scores={"val": 200 + abs(x - 0.2), "ood_test": 300 + abs(x - 0.8)})
    """)

    own.run()

    results = api.load(own.out)
    picks = results.picks.set_index("rule")
    assert picks.loc["in_domain", "val_all"] == min(own.column("val_all"))
    assert picks.loc["oracle", "ood_test_all"] == min(own.column("ood_test_all"))
    assert abs(results.trials["params"].str["x"].tail(12).median() - 0.2) < 0.15


def test_a_test_score_of_nan_is_named_and_fails_no_trial(own):
    own.settings(labels=None)
    own.function("trial.report(1, scores={'val': 1, 'ood_test': np.nan})")

    said = own.run("--debug", "erm").err
    own.run()

    assert f"{own.source.name}:{FIRST_LINE}: A reported score on ood_test is NaN" in said
    assert own.column("ood_test_all") == [None]


def test_true_and_false_are_refused_where_the_labels_are_minus_one_and_one(own):
    own.relabel(lambda table: table.assign(label=2 * table["label"] - 1))
    own.function(on_val("right(20) > 0"))

    assert "it predicts 0, and the labels are -1 and 1" in own.failure()


def test_scores_alone_cannot_serve_an_objective_that_is_a_group(own):
    own.relabel(lambda table: table.assign(group=table["id"] % 2))
    own.settings(objective="group_1")
    own.function("trial.report(1, scores={'val': 1, 'ood_test': 1})")

    assert "needs each example's result" in own.failure()


def test_the_in_domain_test_set_has_the_direction_of_val(own):
    own.settings(labels=None, lower_is_better=["val", "ood_test"])
    own.function("""
        trial.report(1, scores={"val": 1, "id_test": 1, "ood_test": 9})
        trial.report(2, scores={"val": 3, "id_test": 4, "ood_test": 2})
    """)

    own.run()

    assert api.load(own.out).gaps[["gap", "price"]].to_numpy().tolist() == [[7, 3]]
