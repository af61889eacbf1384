"""The pages, with a file for each."""
