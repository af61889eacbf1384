"""Finds and reads what training left behind. Each layout's reader yields the same `Log`s."""
