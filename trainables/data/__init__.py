"""This package turns the unsealed part of a data set into arrays and batches."""
