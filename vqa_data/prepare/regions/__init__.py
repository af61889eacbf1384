"""Image regions: the memory-mapped store and the sources that fill it."""
