"""This package holds the training loop that all methods share, and runs it on a CPU or GPU."""
