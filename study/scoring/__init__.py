"""Turns the predictions that trials saved into records."""
