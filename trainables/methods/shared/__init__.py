"""The bases and helpers that methods share."""
