"""Runs a search's trials on Ray Tune. `cluster.Cluster` is the way in.

A training function is given a `trial.Trial`, and knows nothing else of this package.
"""
