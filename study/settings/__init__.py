"""The study file, and the source of the user's code that it names."""
