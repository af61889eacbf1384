"""Turns the predictions that are on record into outcomes and sealed scores."""
