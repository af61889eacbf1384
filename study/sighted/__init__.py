"""The examiner and what it writes. Nothing here flows back to the search."""
