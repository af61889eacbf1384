"""Turns the logs of runs that were trained elsewhere into rows of the record."""
