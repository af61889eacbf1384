"""Backbones are the models that methods train."""
