"""Decides what to train next, with Optuna. It sees val scores alone, and knows no Ray."""
