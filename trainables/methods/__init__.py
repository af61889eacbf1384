"""Each built-in method has a file in this package.

The names below are all that a method or a backbone of your own needs.
"""

from trainables.backbones.butd import Butd
from trainables.backbones.protocol import Backbone, StagedBackbone
from trainables.backbones.regions import Regions
from trainables.data.batch import Batch
from trainables.data.training_data import TrainingData
from trainables.methods.shared.base import Method
from trainables.methods.shared.cued import CuedMethod
from trainables.methods.shared.losses import answer_loss, sensitivity

__all__ = [
    "Backbone",
    "Batch",
    "Butd",
    "CuedMethod",
    "Method",
    "Regions",
    "StagedBackbone",
    "TrainingData",
    "answer_loss",
    "sensitivity",
]
