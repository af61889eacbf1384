"""BUTD in separable stages: encode questions, project regions, attend, answer."""

from trainables.model.attention import Regions
from trainables.model.butd import Butd

__all__ = ["Butd", "Regions"]
