"""This package writes a data set from a user's files. `pipeline.prepare` is the way in."""
