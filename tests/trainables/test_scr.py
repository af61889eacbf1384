"""SCR's loss on one question, worked out by hand, where the region's rank is not its index.

The cues of the three regions are 0, 0 and 1. So region 2 alone is influential, and the regions are
proposed in the order 2, 0, 1. The right answer's sensitivities are 4, 3 and 2, which gives the
proposals violations of 3, 2 and 1. The least is that of region 1, whose rank is 2.

The right answer has a probability of 1/2 and its rival 3/4, so the rival leads by 1/4.
"""

import math
from types import SimpleNamespace

import pytest
import torch

from tests.trainables.kit import trainer_for
from trainables.backbones.regions import Regions

CUES = torch.tensor([[0.0, 0.0, 1.0]])
SENSITIVITIES = torch.tensor([[4.0, 3.0, 2.0], [0.0, 9.0, 7.0]])  # The right answer's come first.
LOGITS = torch.tensor([[0.0, math.log(3)]])

CROSS_ENTROPY = math.log(2) + math.log(4)
INFLUENCE = 3 * (1 + 1e-4)
CRITICISM_OF_REGION_2 = 1000 * 0.25 * (7 - 2) / (1 + 1e-4)


@pytest.mark.parametrize(
    ("params", "criticism"),
    [
        ({}, 0),  # Region 1 is not influential, and so is not criticised.
        ({"rank_as_region": True}, CRITICISM_OF_REGION_2),
        ({"rank_as_region": True, "slips_mask": False}, 0),
    ],
    ids=["as described", "as the authors' code", "as earlier studies"],
)
def test_the_slip_moves_both_the_sensitivity_and_the_mask(params, criticism, data):
    method = trainer_for("scr", data, **params).method
    method.epoch = 4
    present = torch.ones(1, 3, dtype=torch.bool)
    method.cues = lambda batch: (CUES, present)
    model = SimpleNamespace(
        encode=lambda batch: (None, Regions(torch.zeros(1, 3, 1), present, images=None)),
        answer=lambda questions, regions: LOGITS + regions.nudge @ SENSITIVITIES.T,
    )
    batch = SimpleNamespace(
        targets=torch.tensor([[1.0, 0.0]]),
        top_answer=torch.tensor([[0]]),
        answered=torch.tensor([True]),
    )

    loss = method.loss(model, batch).item()

    assert loss == pytest.approx(CROSS_ENTROPY + INFLUENCE + criticism, rel=1e-5)
