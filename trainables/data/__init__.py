"""The open part of a data set as arrays and batches."""
