"""The figures of the studies beyond VQA: Colored MNIST, and two public sweeps."""

from results.kept import best, findings
from results.writing import figure, means, quoted_verdicts, table
from study.report.document import Cell, mean, number

COLORED_MNIST = "colored-mnist"
SWEEPS = "sweeps"


@figure
def colored_mnist() -> str:
    rows: list[list[Cell]] = []
    for method, strength, in_the_paper in (("erm", None, 17.1), ("irm", 91_257, 66.9)):
        last = best(COLORED_MNIST, method, "epoch", strength)
        honest = best(COLORED_MNIST, method)["ood_test_all"]
        on_test_set = best(COLORED_MNIST, method, "ood_test_all")["ood_test_all"]
        picks = [mean(values, "") for values in (honest, on_test_set, on_test_set - honest)]
        rows.append(
            [method.upper(), number(in_the_paper, ""), *means(last, "ood_test_all"), *picks]
        )
    headings = ["In the paper", "At the last step", "Honest pick", "Test-set pick", "Selection gap"]
    return table(["Test accuracy", *headings], rows)


@figure
def colored_mnist_verdicts() -> str:
    return quoted_verdicts(COLORED_MNIST, "irm")


@figure
def model_soups() -> str:
    rows = []
    for test_set, picks in findings(SWEEPS)["model_soups"].items():
        shown = [picks["honest"], picks["test_set"], picks["gap"], picks["price"]]
        rows.append([test_set, *(number(score, "") for score in shown)])
    headings = ["Test set", "Honest pick", "Test-set pick", "Selection gap", "Price on ImageNet"]
    return table(headings, rows)


@figure
def waterbirds() -> str:
    rows = []
    for run, by_rule in findings(SWEEPS)["waterbirds"].items():
        on_mean = by_rule["mean"]
        on_worst = by_rule["worst_group"]
        shown = [on_mean["test_set"], on_mean["honest"], on_mean["gap"]]
        shown += [on_worst["honest"], on_worst["gap"]]
        rows.append([f"`{run}`", *(number(score, "") for score in shown)])
    headings = ["Run", "Test-set pick", "Chosen by `val`'s mean", "Its gap"]
    return table([*headings, "Chosen by `val`'s worst group", "Its gap"], rows)
