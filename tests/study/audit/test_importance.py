"""Which parameters are named as important, in simulated searches."""

import numpy as np
import pandas as pd
import pytest

from study.audit.importance import importance

TRIALS = 24
SEARCHES = 60


def named_in_a_search(effect_of_lr, rng):
    """Return the parameters that are significant in one search over two seeds.

    The best learning rate is in the middle of its range, and the seeds differ by more than it does.
    """
    log_lr = rng.uniform(-1, 1, TRIALS)
    params = pd.DataFrame(
        {
            "dropout": rng.random(TRIALS),
            "lr": 10**log_lr,
            "optimizer": rng.choice(["a", "b"], TRIALS),
        }
    )
    seeds = pd.Series(np.resize([0, 1], TRIALS))
    scores = 20 * seeds - effect_of_lr * log_lr**2 + rng.normal(size=TRIALS)

    table = importance(params, scores, seeds)
    return table.loc[table["p"] < 0.05, "parameter"].tolist()


@pytest.mark.parametrize(("effect_of_lr", "expected"), [(10, ["lr"]), (0, [])])
def test_importance_names_the_parameter_that_matters_and_else_none(effect_of_lr, expected):
    rng = np.random.default_rng(0)

    named = [named_in_a_search(effect_of_lr, rng) for _ in range(SEARCHES)]

    assert named.count(expected) >= 0.88 * SEARCHES
