"""Readers for the files that users bring. Each names the file and place of what it refuses."""
