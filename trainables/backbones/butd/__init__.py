"""BUTD in separable stages: encode questions, project regions, attend, answer."""

from trainables.backbones.butd.model import Butd

__all__ = ["Butd"]
