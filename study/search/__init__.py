"""Optuna and Ray Tune. This side is blind: it sees `val` scores and nothing sealed."""
