"""Mirrors a study in MLflow."""
