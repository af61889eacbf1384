"""Mirrors a study's record in MLflow."""
