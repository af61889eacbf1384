"""This package holds the base classes and helpers that methods share."""
