"""A file per method. The names below are all that a method of your own needs."""

from trainables.batch import Batch
from trainables.data import TrainingData
from trainables.methods.base import Method
from trainables.methods.cued import CuedMethod
from trainables.methods.losses import answer_loss, sensitivity
from trainables.model import Butd

__all__ = ["Batch", "Butd", "CuedMethod", "Method", "TrainingData", "answer_loss", "sensitivity"]
