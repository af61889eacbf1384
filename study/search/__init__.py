"""Optuna: what to train next."""
