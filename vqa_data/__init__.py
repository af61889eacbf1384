"""Readers, splits, the region store, the official accuracy and the built-in scenes."""
