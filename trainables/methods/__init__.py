"""A file per method. The names below are all that a method of your own needs."""

from trainables.backbones.butd import Butd
from trainables.data.batch import Batch
from trainables.data.training_data import TrainingData
from trainables.methods.shared.base import Method
from trainables.methods.shared.cued import CuedMethod
from trainables.methods.shared.losses import answer_loss, sensitivity

__all__ = ["Batch", "Butd", "CuedMethod", "Method", "TrainingData", "answer_loss", "sensitivity"]
