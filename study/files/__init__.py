"""This package reads the files that users bring, and writes files whole or not at all."""
