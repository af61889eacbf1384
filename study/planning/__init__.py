"""A study file and a data set become a checked plan."""
