"""This package prepares and reads VQA data sets, and computes the official accuracy."""
