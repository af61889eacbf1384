"""The study file: its schema, one search space per method, and preset studies."""
