"""Reads the files that users bring, and writes files that appear whole or not at all."""
