"""Writes a data set from a user's files."""
