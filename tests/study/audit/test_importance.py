import numpy as np
import pandas as pd
import pytest

from study.audit.importance import importance


@pytest.mark.parametrize("effect", [0, 1])
def test_importance_names_the_parameter_that_matters_and_else_none(effect):
    """The best learning rate is in the middle of its range, and the seeds differ by more than it does."""
    rng, named = np.random.default_rng(0), []
    for _ in range(60):
        place, seeds = rng.uniform(-1, 1, 24), pd.Series([0, 1] * 12)
        params = pd.DataFrame(
            {"dropout": rng.random(24), "lr": 10**place, "optimizer": rng.choice(["a", "b"], 24)}
        )
        found = importance(params, 20 * seeds - 10 * effect * place**2 + rng.normal(size=24), seeds)
        named.append(list(found.loc[found["p"] < 0.05, "parameter"]))
    assert np.mean([own == ["lr"] * effect for own in named]) >= 0.88
