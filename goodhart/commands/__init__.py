"""A Python function for each command, whose signature declares the command's options.

Each imports what it needs when it is called, so that `--help` is quick.
"""
