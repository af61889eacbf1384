"""The leaderboard's tables, and its lists of methods."""

from typing import Any

from results.kept import best, final_rungs, findings, methods_of, over_logit_adjustment, scores
from results.writing import CONSTANT, figure, gain, listed, means, table
from study.audit.rules import HONEST, TEST_SET
from study.report.document import Cell, mean, number

LEADERBOARD = "leaderboard"


def _verdicts(rule: str) -> dict[str, Any]:
    verdicts: dict[str, Any] = findings(LEADERBOARD)["verdicts"][rule]
    return verdicts


def _ranked() -> list[str]:
    """Return the baseline and the methods that have a verdict, by their honest OOD score."""
    methods = ["butd", *_verdicts(HONEST)]
    return sorted(methods, key=lambda method: -best(LEADERBOARD, method)["ood_test_all"].mean())


def _word(rule: str, method: str) -> str:
    verdict = _verdicts(rule).get(method)
    return verdict["verdict"] if verdict else ""


@figure
def leaderboard() -> str:
    rows = []
    for method in _ranked():
        honest = best(LEADERBOARD, method)
        label = f"`{method}`"
        switched_off = (honest["strength"] == 0).sum()
        if switched_off:
            label += f" (strength 0 in {switched_off} of {len(honest)})"
        row = [
            label,
            *means(honest, "id_test_all", "ood_test_all"),
            gain(_verdicts(HONEST).get(method)),
            _word(HONEST, method),
            mean(over_logit_adjustment(LEADERBOARD, honest), "", "+.1f"),
        ]
        rows.append(row)
    headings = ["Method", "In-domain", "OOD", "Gain over `butd`", "Verdict"]
    return table([*headings, "Above logit adjustment's front"], rows)


@figure
def leaderboard_on_the_test_set() -> str:
    rows = []
    for method in _ranked():
        on_test_set = best(LEADERBOARD, method, "ood_test_all")["ood_test_all"]
        gap = on_test_set - best(LEADERBOARD, method)["ood_test_all"]
        rows.append([f"`{method}`", mean(on_test_set, ""), mean(gap, ""), _word(TEST_SET, method)])
    return table(["Method", "Test-set pick's OOD", "Selection gap", "Test-set verdict"], rows)


@figure
def untrained() -> str:
    rows: list[list[Cell]] = []
    for strength, rung in final_rungs(LEADERBOARD, "logit_adjustment").items():
        label = f"`logit_adjustment`, τ = {strength:g}"
        rows.append([label, *means(rung, "id_test_all", "ood_test_all")])
    for method in ("top_answer_masked", "random_prior", "inverted_prior"):
        honest = best(LEADERBOARD, method)
        rows.append([f"`{method}`", *means(honest, "id_test_all", "ood_test_all")])
    rows.append([CONSTANT, "", number(findings(LEADERBOARD)["constant"]["other"], "")])
    return table(["Baseline", "In-domain", "OOD"], rows)


@figure
def below_butd() -> str:
    return listed(name for name, verdict in _verdicts(HONEST).items() if verdict["high"] < 0)


@figure
def like_butd() -> int:
    return sum(verdict["low"] <= 0 <= verdict["high"] for verdict in _verdicts(HONEST).values())


@figure
def still_rising() -> str:
    """List the methods trained from scratch whose best val epoch was their last in most seeds."""
    last_epoch = scores(LEADERBOARD)["epoch"].max()
    rising = []
    for method in methods_of(LEADERBOARD):
        is_last = best(LEADERBOARD, method)["epoch"] == last_epoch
        if is_last.mean() > 0.5:
            rising.append(method)
    return listed(rising)
