"""This package reads image regions from each kind of source, and converts them into a store."""
