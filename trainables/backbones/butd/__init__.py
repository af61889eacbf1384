"""BUTD works in separate stages: encode the questions, project the regions, attend and answer."""

from trainables.backbones.butd.model import Butd

__all__ = ["Butd"]
